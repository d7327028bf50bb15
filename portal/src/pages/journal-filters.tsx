import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { ApiError } from '../http.js';
import { useTexts } from '../i18n/index.js';
import { go, type Place, place } from '../place.js';
import { SelectField, submitting, TextField } from '../ui/field.js';

export function JournalFilters({ error }: { error: ApiError | null }): VNode {
  const t = useTexts().journal;
  const { receiver, status = '', run_id = '', event_id = '' } = place.value;
  const [runId, setRunId] = useState(run_id);
  const [eventId, setEventId] = useState(event_id);
  useEffect(() => {
    setRunId(run_id);
    setEventId(event_id);
  }, [run_id, event_id]);

  const apply = (changes?: Place): void =>
    go({ receiver, status, run_id: runId.trim(), event_id: eventId.trim(), ...changes });
  const isBadRun = error?.faultIn('run_id') ?? error?.faultIn('run_id_prefix');

  return (
    <form class="filters" onSubmit={submitting(apply)}>
      <SelectField
        label={t.status}
        value={status}
        onChange={(next) => apply({ status: next })}
        options={{ '': t.all, ...t.filters }}
      />
      <TextField label={t.runId} value={runId} onChange={setRunId} error={isBadRun && t.badRunId} />
      <TextField
        label={t.eventId}
        value={eventId}
        onChange={setEventId}
        error={error?.faultIn('event_id') && t.badId}
      />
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
