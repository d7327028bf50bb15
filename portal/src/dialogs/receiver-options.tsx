import type { VNode } from 'preact';
import { useTexts } from '../i18n/index.js';
import { wordsFor } from '../ui/faults.js';
import { CheckField, Fault, TextField } from '../ui/field.js';
import { FilterEditor } from './filter-editor.js';
import type { OptionsProps } from './props.js';
import { hasTwoAuthorizations } from './receiver-form.js';
import { SecurityOptions } from './security-options.js';
import { TemplateEditor } from './template-editor.js';
import { TypePicker } from './type-picker.js';

/** The receiver's optional fields, which most customers leave unchanged. */
export function ReceiverOptions({ stored, movesHost, ...section }: OptionsProps): VNode {
  const { form: t, oauth } = useTexts();
  const { form, edit, error } = section;
  const headerNames = stored?.header_names ?? [];
  // A chat service needs no headers, but those already typed stay visible, since they would be sent.
  const takesHeaders = form.chat ? Boolean(form.headers) : form.headers !== null;

  function text(
    name: keyof typeof t.faults,
    attributes: { isMultiline?: boolean; inputMode?: 'numeric'; help?: string },
  ): VNode {
    const fault = error?.faultIn(name);
    const isConflict = name === 'headers' && hasTwoAuthorizations(form, stored);
    return (
      <TextField
        {...attributes}
        label={t[name]}
        value={form[name] ?? ''}
        onChange={(value) => edit({ [name]: value })}
        fault={fault}
        error={fault && isConflict ? oauth.conflict : wordsFor(fault, t.faults[name])}
      />
    );
  }

  return (
    <div class="stack">
      {text('description', {})}
      <TypePicker {...section} />
      {text('kinds', { isMultiline: true, help: t.kindsHelp })}
      <FilterEditor {...section} />
      {!form.chat && <TemplateEditor {...section} />}
      {headerNames.length > 0 && (
        <CheckField
          label={t.replaceHeaders(headerNames.join(', '))}
          checked={form.headers !== null}
          onChange={(isOn) => edit({ headers: isOn ? '' : null })}
        />
      )}
      {takesHeaders && text('headers', { isMultiline: true, help: t.headersHelp })}
      <Fault fault={error?.faultAt('headers')}>{form.headers === null && movesHost && t.headersAgain}</Fault>
      <div class="columns">
        {text('max_per_minute', { inputMode: 'numeric', help: t.noLimit })}
        {text('max_concurrent', { inputMode: 'numeric', help: t.noLimit })}
      </div>
      <CheckField
        label={t.ordered}
        help={t.orderedHelp}
        checked={form.ordered}
        onChange={(ordered) => edit({ ordered })}
      />
      {!stored && (
        <CheckField
          label={t.paused}
          help={t.pausedHelp}
          checked={form.paused}
          onChange={(paused) => edit({ paused })}
        />
      )}
      <SecurityOptions {...section} stored={stored} movesHost={movesHost} />
    </div>
  );
}
