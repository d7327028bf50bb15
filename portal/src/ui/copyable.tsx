import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { useTexts } from '../i18n/index.js';

/** Text with a copy button. Where the browser denies the clipboard, the text is selected instead. */
export function Copyable({
  text,
  kind,
}: {
  text: string;
  kind: 'secret' | 'snippet' | 'text' | 'sentence';
}): VNode {
  const t = useTexts();
  const code = useRef<HTMLElement>(null);
  const [state, setState] = useState<keyof typeof t.copy>('idle');
  useEffect(() => setState('idle'), [text]);

  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(text);
      setState('done');
    } catch {
      if (code.current) getSelection()?.selectAllChildren(code.current);
      setState('failed');
    }
  }

  return (
    <div class={`copyable ${kind}`}>
      <pre tabIndex={kind === 'snippet' ? 0 : undefined}>
        <code ref={code}>{text}</code>
      </pre>
      <button type="button" aria-live="polite" onClick={() => void copy()}>
        {t.copy[state]}
      </button>
    </div>
  );
}
