import type { VNode } from 'preact';
import { useResource } from '../requests.js';
import { Heading } from '../ui/heading.js';
import { Notice, Progress } from '../ui/notice.js';
import { ActionButton, HoldDialog } from './actions.js';
import { api, type Hold, type Target } from './api.js';
import { AccountAuditLog } from './audit-log.js';
import { Holds } from './holds.js';
import { EVERY_MS, useLive } from './live.js';
import { ReceiverList } from './receiver-list.js';
import { RunList } from './run-view.js';
import { Section } from './section.js';
import { useConsoleTexts } from './texts/index.js';

const isUnder = (host: string, parent: string): boolean => `.${host}`.endsWith(`.${parent}`);

/** The active receivers come first, so that many disabled ones cannot push them off the list. */
async function receiversOf(filter: Record<string, string>): ReturnType<typeof api.receivers> {
  const query = { ...filter, limit: '200' };
  const [active, all] = await Promise.all([
    api.receivers(query),
    api.receivers({ ...query, include_disabled: 'true' }),
  ]);
  return { ...all, data: [...active.data, ...all.data.filter(({ disabled_at }) => disabled_at)] };
}

/** An account's or a host's receivers, or one receiver, and the holds that stop any of them. */
function ReceiversOf({ target = {}, id }: { target?: Target; id?: string }): VNode {
  const t = useConsoleTexts();
  const receivers = useLive(['receivers', target, id], () => receiversOf({ ...target, ...(id && { id }) }));
  const stopped = [
    { account_id: target.account_id, host: target.host ?? '' },
    ...(receivers.data?.data ?? []).filter(({ disabled_at }) => !disabled_at),
  ];
  const concerns = (hold: Hold): boolean =>
    hold.all ||
    stopped.some(({ account_id, host }) =>
      hold.host ? isUnder(host, hold.host) : account_id === hold.account_id,
    );
  return (
    <>
      <Section title={t.receivers.title} of={receivers}>
        {({ data, has_more }) => (
          <>
            <ReceiverList receivers={data} empty={t.receivers.none} />
            {has_more && <p class="small muted">{t.onlyNewest(data.length)}</p>}
          </>
        )}
      </Section>
      <Holds
        concerns={concerns}
        action={
          <ActionButton
            label={t.hold.action}
            dialog={(close) => <HoldDialog target={target} onClose={close} />}
          />
        }
      />
    </>
  );
}

function Account({ id }: { id: string }): VNode {
  const t = useConsoleTexts();
  const runs = useLive(['runs', id], () => api.runs({ account_id: id, limit: '10' }));
  return (
    <>
      <ReceiversOf target={{ account_id: id }} />
      <Section title={t.runs.title} of={runs}>
        {({ data }) => (data.length > 0 ? <RunList runs={data} /> : <p class="muted">{t.runs.none}</p>)}
      </Section>
      <AccountAuditLog id={id} />
    </>
  );
}

export function AccountView({ id }: { id: string }): VNode {
  const t = useConsoleTexts();
  // An unknown account may report its first run at any moment.
  const found = useResource(['account', id], () => api.search(id), {
    everyMs: ({ accounts }) => !accounts.includes(id) && EVERY_MS,
  });
  const isUnknown = found.data?.accounts.includes(id) === false;
  return (
    <>
      <Heading>{`${t.hold.scopes.account_id} ${id}`}</Heading>
      {isUnknown && <Notice tone="neutral">{t.search.unknownAccount}</Notice>}
      {!isUnknown && ((found.data ?? found.error) ? <Account id={id} /> : <Progress of={found} />)}
    </>
  );
}

export function HostView({ host }: { host: string }): VNode {
  return (
    <>
      <Heading>{`${useConsoleTexts().hold.scopes.host} ${host}`}</Heading>
      <ReceiversOf target={{ host }} />
    </>
  );
}

export function ReceiverView({ id }: { id: string }): VNode {
  return (
    <>
      <Heading>{`${useConsoleTexts().search.receiver} ${id}`}</Heading>
      <ReceiversOf id={id} />
    </>
  );
}
