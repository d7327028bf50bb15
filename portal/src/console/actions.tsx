/** The actions that need the platform token. Each dialog shows what it would affect before it lets you act. */
import { type ComponentChildren, createContext, type VNode } from 'preact';
import { useContext, useState } from 'preact/hooks';
import { hostIn } from '../../../src/domain/pasted.js';
import { serverNow } from '../http.js';
import { formatNumber } from '../i18n/index.js';
import { type Resource, useAction, useResource } from '../requests.js';
import { Dialog } from '../ui/dialog.js';
import { dateOf, SelectField, TextField } from '../ui/field.js';
import { ErrorNotice, Notice, Progress } from '../ui/notice.js';
import { ActorNameField } from './actor-name.js';
import { api, type Hold, type Receiver, type Recovered, type Target } from './api.js';
import { MayAct } from './live.js';
import { useConsoleTexts } from './texts/index.js';
import { nameOfTarget } from './whom.js';

const HOUR_MS = 3_600_000;
const NAMED = 5;

const ShowDialog = createContext<(dialog: VNode | null) => void>(() => undefined);

/** Keeps the open dialog outside the views, which are taken down whenever their data cannot be read. */
export function DialogHost({ children }: { children: ComponentChildren }): VNode {
  const [dialog, setDialog] = useState<VNode | null>(null);
  return (
    <ShowDialog.Provider value={setDialog}>
      {children}
      {dialog}
    </ShowDialog.Provider>
  );
}

export function ActionButton({
  label,
  dialog,
}: {
  label: string;
  dialog: (close: () => void) => VNode;
}): VNode | null {
  const [mayAct, showDialog] = [useContext(MayAct), useContext(ShowDialog)];
  return mayAct ? <button onClick={() => showDialog(dialog(() => showDialog(null)))}>{label}</button> : null;
}

type Touched = Resource<{ data: Receiver[]; has_more: boolean }>;

const useTouched = (target: Target, isWanted: boolean): Touched =>
  useResource(['touched', target], () => api.receivers({ ...target, limit: '200' }), {
    isWanted,
    everyMs: 5_000,
  });

function Touches({ touched }: { touched: Touched }): VNode {
  const t = useConsoleTexts().hold;
  if (!touched.data || touched.error) return <Progress of={touched} />;
  const { data, has_more } = touched.data;
  return (
    <Notice tone="neutral">
      <strong>{t.touches(`${data.length}${has_more ? '+' : ''}`)}</strong>
      {data.slice(0, NAMED).map(({ id, account_id, host }) => (
        <p key={id}>{`${account_id} · ${host}`}</p>
      ))}
      {data.length > NAMED && <p>…</p>}
    </Notice>
  );
}

export function HoldDialog({ target: given = {}, onClose }: { target?: Target; onClose: () => void }): VNode {
  const t = useConsoleTexts().hold;
  const [scope, setScope] = useState(given.host ? 'host' : 'account_id');
  const [typed, setTyped] = useState(given.host ?? given.account_id ?? '');
  const [reason, setReason] = useState('');
  const name = scope === 'host' ? hostIn(typed).trim() : typed.trim();
  const [target, isNamed]: [Target, boolean] =
    scope === 'all' ? [{}, true] : [{ [scope]: name }, name !== ''];
  const touched = useTouched(target, isNamed);
  const action = useAction((key) => api.hold(target, reason, key), onClose);
  const isBadName = touched.error?.faultIn(scope);

  return (
    <Dialog
      title={t.action}
      onClose={onClose}
      submit={{ label: t.action, action, isDangerous: true, isBlocked: !isNamed || !touched.data }}
    >
      <p class="muted">{t.text}</p>
      <SelectField label={t.scope} value={scope} onChange={setScope} options={t.scopes} />
      {scope !== 'all' && (
        <TextField label={t.name} value={typed} onChange={setTyped} error={isBadName && t.badName} />
      )}
      <TextField label={t.reason} value={reason} onChange={setReason} required />
      <div role="status">{isNamed && !isBadName && <Touches touched={touched} />}</div>
      <ActorNameField />
      <ErrorNotice error={action.error} />
    </Dialog>
  );
}

export function LiftDialog({ hold, onClose }: { hold: Hold; onClose: () => void }): VNode {
  const t = useConsoleTexts();
  const action = useAction(() => api.lift(hold.id), onClose);
  const held = useResource(['held', hold.id], () => api.held(hold.id), {
    everyMs: 5_000,
    isWanted: !action.isBusy,
  });
  const { data } = held;
  return (
    <Dialog
      title={t.lift.title}
      onClose={onClose}
      submit={{ label: t.lift.action, action, isBlocked: !data }}
    >
      <p>
        <strong>{nameOfTarget(hold, t)}</strong>
      </p>
      <p>{t.audit.reason(hold.reason)}</p>
      <Progress of={held} />
      {data && !held.error && (
        <Notice tone="neutral">
          {t.lift.wouldGo(formatNumber(data.would_go))}{' '}
          {data.waiting > data.would_go && t.lift.wouldStay(formatNumber(data.waiting - data.would_go))}
        </Notice>
      )}
      <ActorNameField />
      <ErrorNotice error={action.error} />
    </Dialog>
  );
}

export function RecoverDialog({ onClose }: { onClose: () => void }): VNode {
  const t = useConsoleTexts().recover;
  const [openedAt] = useState(serverNow());
  const [hours, setHours] = useState('1');
  const [typed, setTyped] = useState('');
  const [done, setDone] = useState<Recovered>();
  const since = hours === 'custom' ? dateOf(typed) : new Date(openedAt - Number(hours) * HOUR_MS);
  // The period ends when the dialog was opened, so that no more events are sent than were counted.
  const period = { since, until: new Date(openedAt) };
  const count = useResource(['to recover', period], () => api.recover(period, true), {
    isWanted: since !== undefined && !done,
  });
  const action = useAction(() => api.recover(period, false), setDone);
  const figures = ({ deliveries, receivers }: Recovered): [string, string] => [
    formatNumber(deliveries),
    formatNumber(receivers),
  ];

  const notes = ({ waiting, will_follow }: Recovered): VNode => (
    <>
      {waiting && <p>{t.waiting(formatNumber(waiting))}</p>}
      {will_follow && <p>{t.willFollow(formatNumber(will_follow))}</p>}
    </>
  );

  return done ? (
    <Dialog key="done" title={t.action} onClose={onClose}>
      <Notice tone="good">
        <p>{t.done(...figures(done))}</p>
        {notes(done)}
      </Notice>
    </Dialog>
  ) : (
    <Dialog title={t.action} onClose={onClose} submit={{ label: t.action, action, isBlocked: !count.data }}>
      <p class="muted">{t.text}</p>
      <SelectField label={t.period} value={hours} onChange={setHours} options={t.periods} />
      {hours === 'custom' && (
        <TextField type="datetime-local" label={t.since} value={typed} onChange={setTyped} />
      )}
      <div role="status">
        {since && <Progress of={count} />}
        {count.data && (
          <Notice tone="neutral">
            <p>{t.would(...figures(count.data))}</p>
            {notes(count.data)}
          </Notice>
        )}
      </div>
      <ActorNameField />
      <ErrorNotice error={action.error} />
    </Dialog>
  );
}
