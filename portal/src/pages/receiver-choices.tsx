import type { VNode } from 'preact';
import type { Receiver } from '../api.js';
import { chatOf } from '../chats.js';
import { areRuns, useEventTypes } from '../event-types.js';
import { rowsOf } from '../filter-rows.js';
import { useTexts } from '../i18n/index.js';
import { Disclosure } from '../ui/disclosure.js';
import { JsonView } from '../ui/json-view.js';
import { TypeName } from '../ui/type-name.js';
import { TypeNotes } from '../ui/type-notes.js';

export function ChosenTypes({ receiver: { event_types } }: { receiver: Receiver }): VNode {
  const types = useEventTypes(!areRuns(event_types));
  return (
    <>
      {event_types.map((pattern) => (
        <div key={pattern}>
          <code>
            <TypeName name={pattern} />
          </code>
          <TypeNotes type={types?.find(({ name }) => name === pattern)} />
        </div>
      ))}
    </>
  );
}

export function ChosenFilter({ filter }: { filter: NonNullable<Receiver['filter']> }): VNode {
  const t = useTexts().filter;
  const rows = rowsOf(filter);
  if (!rows) return <JsonView json={filter} />;
  return (
    <ul class="conditions">
      {rows.map(({ field, condition, value }, n) => (
        <li key={n}>
          <code>{field}</code> {t.conditions[condition]} <code>{value}</code>
        </li>
      ))}
    </ul>
  );
}

/** A read-only link learns only that there is a template, since a template may hold a token. */
export function ChosenTemplate({ receiver }: { receiver: Receiver }): VNode {
  const t = useTexts().template;
  const service = chatOf(receiver)?.service;
  if (!receiver.template) return <>{t.hidden}</>;
  return (
    <Disclosure title={service ? t.ofChat(service) : t.own}>
      <JsonView json={receiver.template} />
    </Disclosure>
  );
}
