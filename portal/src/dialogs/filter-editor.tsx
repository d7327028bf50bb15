import type { VNode } from 'preact';
import { useId } from 'preact/hooks';
import { JsonText } from '../../../src/domain/json-text.js';
import type { Preview } from '../api.js';
import { typesUnder, useEventTypes } from '../event-types.js';
import { type Condition, type Row, suggestedFields, takesValue } from '../filter-rows.js';
import type { ApiError } from '../http.js';
import { formatTime, useTexts } from '../i18n/index.js';
import { indented } from '../json.js';
import { Fault, SelectField, TextField } from '../ui/field.js';
import { ErrorNotice } from '../ui/notice.js';
import { TypeName } from '../ui/type-name.js';
import { jsonFaultIn } from './json-fault.js';
import { usePreview } from './preview.js';
import type { SectionProps } from './props.js';
import { filterIn, patchOf } from './receiver-form.js';

interface RowsProps {
  rows: Row[];
  onChange: (rows: Row[]) => void;
  suggestions: string[];
  /** From the last submit. */
  error: ApiError | null;
  /** From the preview. */
  warning: ApiError | null;
}

function Rows({ rows, onChange, suggestions, error, warning }: RowsProps): VNode {
  const [t, listId] = [useTexts().filter, useId()];
  const fault = error?.faultIn('filter');

  /** The service names a field as `filter.data.cost`, and its value as `filter.data.cost.$gt`. The page names a row. */
  function faultsAt(n: number, from: ApiError | null): { field?: string; value?: string } {
    const { field, message, reason } = from?.faultIn('filter') ?? {};
    const path = `filter.${rows[n]?.field.trim()}`;
    if (reason && field === `filter.${n}`) return { value: t.faults[reason as keyof typeof t.faults] };
    if (field === path) return { field: message };
    return field?.startsWith(`${path}.$`) ? { value: message } : {};
  }

  function row({ field, condition, value }: Row, n: number): VNode {
    const edit = (changes: Partial<Row>): void =>
      onChange(rows.with(n, { field, condition, value, ...changes }));
    const [errors, warnings] = [faultsAt(n, error), faultsAt(n, warning)];
    // A missing value is not worth a warning while the row is still being filled in.
    const valueWarning = warnings.value !== t.faults.noValue && warnings.value;
    return (
      <div key={n} class="condition" role="group" aria-label={t.row(n + 1)}>
        <TextField
          label={t.field}
          value={field}
          onChange={(typed) => edit({ field: typed })}
          list={listId}
          placeholder="data.metadata.agent"
          fault={errors.field ? fault : undefined}
          error={errors.field}
          warning={warnings.field}
        />
        <SelectField
          label={t.condition}
          value={condition}
          onChange={(chosen) => edit({ condition: chosen as Condition })}
          options={t.conditions}
        />
        {takesValue(condition) ? (
          <TextField
            label={t.value}
            value={value}
            onChange={(typed) => edit({ value: typed })}
            placeholder={condition === '$in' || condition === '$nin' ? 'a, b, c' : undefined}
            fault={errors.value ? fault : undefined}
            error={errors.value}
            warning={valueWarning}
          />
        ) : (
          <Fault fault={errors.value ? fault : undefined}>{errors.value ?? valueWarning}</Fault>
        )}
        <button
          type="button"
          class="quiet"
          aria-label={t.remove}
          onClick={() => onChange(rows.toSpliced(n, 1))}
        >
          ✕
        </button>
      </div>
    );
  }

  const ofWhole = (warning ?? error)?.faultAt('filter');
  return (
    <>
      {rows.map(row)}
      <datalist id={listId}>
        {suggestions.map((path) => (
          <option key={path} value={path} />
        ))}
      </datalist>
      <Fault fault={ofWhole}>{ofWhole?.message}</Fault>
    </>
  );
}

function Matches({ events }: Pick<Preview, 'events'>): VNode {
  const t = useTexts().filter;
  const matching = events.filter(({ skipped }) => !skipped).length;
  return (
    <>
      <p class="small" role="status">
        {events.length > 0 ? t.matches(matching, events.length) : t.noEvents}
      </p>
      {events.length > 0 && (
        <ul class="matches excerpt small" tabIndex={0}>
          {events.map(({ id, type, kind, run_id, accepted_at, skipped }) => (
            <li key={id} class="spread">
              <span>
                <code>
                  <TypeName name={type} />
                </code>
                <span class="muted">
                  {[kind, run_id?.slice(0, 8), formatTime(accepted_at)].filter(Boolean).join(' · ')}
                </span>
              </span>
              <span class={`badge ${skipped ? 'neutral' : 'good'}`}>{t.verdicts[skipped ?? 'sent']}</span>
            </li>
          ))}
        </ul>
      )}
    </>
  );
}

/** A filter is edited as rows, or as JSON if rows cannot show it. */
export function FilterEditor({ form, edit, error }: SectionProps): VNode {
  const texts = useTexts();
  const [t, { filter }] = [texts.filter, form];
  const examples = typesUnder(form.event_types, useEventTypes()).map(({ example }) => example);
  const preview = usePreview('filter', () =>
    filter.length > 0 && form.event_types.length > 0
      ? patchOf(form, ['event_types', 'kinds', 'filter'])
      : undefined,
  );
  const json = filterIn(form);

  return (
    <fieldset class="stack tight">
      <legend>{t.title}</legend>
      {typeof filter === 'string' ? (
        <TextField
          label={t.json}
          value={filter}
          onChange={(typed) => edit({ filter: typed })}
          isMultiline
          class="code"
          help={t.jsonHelp}
          fault={error?.faultIn('filter')}
          error={jsonFaultIn('filter', error, texts)}
          warning={jsonFaultIn('filter', preview.error, texts)}
        />
      ) : (
        <>
          <p class="small muted">{t.help}</p>
          <Rows
            rows={filter}
            onChange={(rows) => edit({ filter: rows })}
            suggestions={suggestedFields(examples)}
            error={error}
            warning={preview.error}
          />
          <div class="row">
            <button
              type="button"
              onClick={() => edit({ filter: [...filter, { field: '', condition: 'is', value: '' }] })}
            >
              {t.add}
            </button>
            {filter.length > 0 && json instanceof JsonText && (
              <button type="button" class="quiet" onClick={() => edit({ filter: indented(json) })}>
                {t.editJson}
              </button>
            )}
          </div>
        </>
      )}
      {preview.data && <Matches events={preview.data.events} />}
      {!preview.error?.faultIn('filter') && <ErrorNotice error={preview.error} />}
    </fieldset>
  );
}
