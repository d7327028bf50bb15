import type { VNode } from 'preact';
import { Heading } from '../ui/heading.js';
import { ActionButton, HoldDialog } from './actions.js';
import { api, type Hold, type Target } from './api.js';
import { AccountAuditLog } from './audit-log.js';
import { Holds } from './holds.js';
import { useLive } from './live.js';
import { ReceiverList } from './receiver-list.js';
import { RunList } from './run-view.js';
import { Section } from './section.js';
import { useConsoleTexts } from './texts/index.js';

const isUnder = (host: string, parent: string): boolean => `.${host}`.endsWith(`.${parent}`);

/** An account's or a host's receivers, and the holds that stop any of them. */
function ReceiversOf({ target }: { target: Target }): VNode {
  const t = useConsoleTexts();
  const receivers = useLive(['receivers', target], () => api.receivers({ ...target, limit: '200' }));
  const stopped = [
    { account_id: target.account_id, host: target.host ?? '' },
    ...(receivers.data?.data ?? []),
  ];
  const concerns = (hold: Hold): boolean =>
    hold.all ||
    stopped.some(({ account_id, host }) =>
      hold.host ? isUnder(host, hold.host) : account_id === hold.account_id,
    );
  return (
    <>
      <Section title={t.receivers.title} of={receivers}>
        {(page) => <ReceiverList page={page} empty={t.receivers.none} />}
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

export function AccountView({ id }: { id: string }): VNode {
  const t = useConsoleTexts();
  const runs = useLive(['runs', id], () => api.runs({ account_id: id, limit: '10' }));
  return (
    <>
      <Heading>{`${t.hold.scopes.account_id} ${id}`}</Heading>
      <ReceiversOf target={{ account_id: id }} />
      <Section title={t.runs.title} of={runs}>
        {({ data }) => (data.length > 0 ? <RunList runs={data} /> : <p class="muted">{t.runs.none}</p>)}
      </Section>
      <AccountAuditLog id={id} />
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
