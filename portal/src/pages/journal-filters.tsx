import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { ApiError } from '../api.js';
import { useTexts } from '../i18n/index.js';
import { go, type Place, place } from '../place.js';
import { SelectField, submitting, TextField } from '../ui/field.js';

export function JournalFilters({ error }: { error: ApiError | undefined }): VNode {
  const t = useTexts().journal;
  const { receiver, status = '', run_id = '', event_id = '' } = place.use();
  const [runId, setRunId] = useState(run_id);
  const [eventId, setEventId] = useState(event_id);
  useEffect(() => {
    setRunId(run_id);
    setEventId(event_id);
  }, [run_id, event_id]);

  const apply = (changes?: Place): void =>
    go({ receiver, status, run_id: runId.trim(), event_id: eventId.trim(), ...changes });
  const faultIn = (name: string): string | false =>
    Boolean(error?.errors.some(({ field }) => field === name)) && t.badId;

  return (
    <form class="filters" onSubmit={submitting(apply)}>
      <SelectField
        label={t.status}
        value={status}
        onChange={(next) => apply({ status: next })}
        options={{ '': t.all, ...t.statuses }}
      />
      <TextField label={t.runId} value={runId} onChange={setRunId} error={faultIn('run_id')} />
      <TextField label={t.eventId} value={eventId} onChange={setEventId} error={faultIn('event_id')} />
      <div class="row">
        <button>{t.find}</button>
        {(status || run_id || event_id) && (
          <button type="button" class="quiet" onClick={() => go({ receiver })}>
            {t.clear}
          </button>
        )}
      </div>
    </form>
  );
}
