import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { matchesType, prefixOf } from '../../../src/domain/type-pattern.js';
import { meaningOf, patternsFor, useEventTypes } from '../event-types.js';
import { useTexts } from '../i18n/index.js';
import { CheckField, Fault } from '../ui/field.js';
import { TypeName } from '../ui/type-name.js';
import { TypeNotes } from '../ui/type-notes.js';
import type { SectionProps } from './props.js';

export function TypePicker({ form, edit, error }: SectionProps): VNode {
  const t = useTexts().form;
  const [chosen, types] = [form.event_types, useEventTypes()];
  // What the receiver already has stays on offer, even if it is deprecated or no longer listed.
  const [held] = useState(chosen);
  const offered = [...new Set([...patternsFor(types), ...held, ...chosen])];
  const [fault, sent] = [error?.faultIn('event_types'), useMemo(() => chosen.join(), [error])];

  function choice(pattern: string): VNode {
    const [type, prefix] = [types?.find(({ name }) => name === pattern), prefixOf(pattern)];
    const isCovered = chosen.some((other) => other !== pattern && matchesType(other, pattern));
    return (
      <div key={pattern}>
        <CheckField
          label={
            <code>
              <TypeName name={pattern} />
            </code>
          }
          help={prefix ? t.wholePrefix : types && (type ? meaningOf(type) : t.retiredType)}
          checked={isCovered || chosen.includes(pattern)}
          disabled={isCovered || (type?.deprecated && !held.includes(pattern))}
          onChange={(isOn) =>
            edit({ event_types: offered.filter((each) => (each === pattern ? isOn : chosen.includes(each))) })
          }
        />
        <TypeNotes type={type} />
      </div>
    );
  }

  return (
    <fieldset class="types">
      <legend>{t.events}</legend>
      {offered.map(choice)}
      <Fault fault={fault}>
        {chosen.length === 0 ? t.noEvents : chosen.join() === sent && fault?.message}
      </Fault>
    </fieldset>
  );
}
