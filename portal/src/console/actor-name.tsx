import { signal } from '@preact/signals';
import type { VNode } from 'preact';
import { remembered } from '../storage.js';
import { TextField } from '../ui/field.js';
import { useConsoleTexts } from './texts/index.js';

const KEY = 'olesa-console-name';
const MAX_LENGTH = 100;

/** The name of the person at the console, as they typed it. It lasts as long as the tab. */
const typed = signal(remembered('sessionStorage', KEY) ?? '');

export function keepActorName(name: string): void {
  typed.value = name;
  remembered('sessionStorage', KEY, name);
}

/** The service refuses unprintable characters, such as a pasted tab, so they become spaces. */
export const actorNameHeader = (): Record<string, string> => ({
  'X-Olesa-Actor-Name': encodeURIComponent(typed.peek().replace(/[\s\p{Cc}\p{Cs}]+/gu, ' ')),
});

/** Every dialog that makes a change has this field. It is empty the first time, and filled in after that. */
export function ActorNameField(): VNode {
  const t = useConsoleTexts().actorName;
  return (
    <TextField
      label={t.label}
      help={t.help}
      value={typed.value}
      onChange={keepActorName}
      maxLength={MAX_LENGTH}
      pattern=".*\S.*"
      required
    />
  );
}
