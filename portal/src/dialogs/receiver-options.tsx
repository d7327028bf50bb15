import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useEventTypes } from '../event-types.js';
import type { ApiError } from '../http.js';
import { useTexts } from '../i18n/index.js';
import { CheckField, TextField } from '../ui/field.js';
import type { Form } from './receiver-form.js';

interface OptionsProps {
  form: Form;
  edit: (changes: Partial<Form>) => void;
  error: ApiError | null;
  /** The names of the stored headers. */
  headerNames: string[];
}

/** The receiver's optional fields, which most customers leave unchanged. */
export function ReceiverOptions({ form, edit, error, headerNames }: OptionsProps): VNode {
  const t = useTexts().form;
  const [types, meanings] = [form.event_types, useEventTypes()];
  const [held] = useState(types);
  const offered = [...new Set([...(meanings?.keys() ?? []), ...held])];

  function text(
    name: keyof typeof t.faults,
    attributes: { isMultiline?: boolean; inputMode?: 'numeric'; help?: string },
  ): VNode {
    return (
      <TextField
        {...attributes}
        label={t[name]}
        value={form[name] ?? ''}
        onChange={(value) => edit({ [name]: value })}
        error={error?.faultIn(name) && t.faults[name]}
      />
    );
  }

  return (
    <div class="stack">
      {text('description', {})}
      <fieldset>
        <legend>{t.events}</legend>
        {offered.map((type) => (
          <CheckField
            key={type}
            label={<code>{type}</code>}
            help={meanings && (meanings.get(type) ?? t.retiredType)}
            checked={types.includes(type)}
            onChange={(isOn) =>
              edit({ event_types: offered.filter((each) => (each === type ? isOn : types.includes(each))) })
            }
          />
        ))}
        {types.length === 0 && (
          <p class="small fault" role="alert">
            {t.noEvents}
          </p>
        )}
      </fieldset>
      {text('kinds', { isMultiline: true, help: t.kindsHelp })}
      {headerNames.length > 0 && (
        <CheckField
          label={t.replaceHeaders(headerNames.join(', '))}
          checked={form.headers !== null}
          onChange={(isOn) => edit({ headers: isOn ? '' : null })}
        />
      )}
      {form.headers !== null && text('headers', { isMultiline: true, help: t.headersHelp })}
      {form.headers === null && error?.faultIn('headers') && (
        <p class="small fault" role="alert">
          {t.headersAgain}
        </p>
      )}
      <div class="columns">
        {text('max_per_minute', { inputMode: 'numeric', help: t.noLimit })}
        {text('max_concurrent', { inputMode: 'numeric', help: t.noLimit })}
      </div>
    </div>
  );
}
