import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { namesUnder, useEventTypes } from '../event-types.js';
import { useTexts } from '../i18n/index.js';
import { Fault, SelectField, TextField } from '../ui/field.js';
import { JsonView } from '../ui/json-view.js';
import { ErrorNotice } from '../ui/notice.js';
import { jsonFaultIn } from './json-fault.js';
import { usePreview } from './preview.js';
import type { SectionProps } from './props.js';
import { patchOf } from './receiver-form.js';

export function TemplateEditor({ form, edit, error }: SectionProps): VNode {
  const texts = useTexts();
  const t = texts.template;
  const types = useEventTypes();
  const names = namesUnder(form.event_types, types).filter((name) =>
    types?.some((type) => type.name === name),
  );
  const [chosen, setChosen] = useState('');
  const event_type = names.includes(chosen) ? chosen : names[0];
  const preview = usePreview('template', () =>
    form.template.trim() ? { ...patchOf(form, ['template']), event_type } : undefined,
  );
  const sample = preview.data?.sample;

  return (
    <div class="stack tight">
      <TextField
        label={t.label}
        value={form.template}
        onChange={(template) => edit({ template })}
        isMultiline
        class={form.template ? 'code' : undefined}
        placeholder={'{"text": "{{data.kind}}: {{data.output|3000}}"}'}
        help={t.help}
        fault={error?.faultIn('template')}
        error={jsonFaultIn('template', error, texts)}
        warning={jsonFaultIn('template', preview.error, texts)}
      />
      {preview.data && (
        <SelectField
          label={t.sample}
          value={event_type ?? ''}
          onChange={setChosen}
          options={Object.fromEntries(names.map((name) => [name, name]))}
        />
      )}
      {sample && <JsonView json={sample} />}
      <Fault>{sample === null && t.tooLarge}</Fault>
      {!preview.error?.faultIn('template') && <ErrorNotice error={preview.error} />}
    </div>
  );
}
