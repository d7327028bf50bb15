import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { FailingReply } from '../../../src/api/operations/overview.controller.js';
import type { Resource } from '../requests.js';
import { ActionButton, RecoverDialog } from './actions.js';
import { api } from './api.js';
import { useLive } from './live.js';
import { ReceiverList } from './receiver-list.js';
import { Section } from './section.js';
import { useConsoleTexts } from './texts/index.js';

const [FEW, MOST] = [5, 200];

type FailingList = Resource<FailingReply> & { showMore?: () => void };

/** The failing receivers, those with the most events waiting first. */
export function useFailing(): FailingList {
  const [limit, setLimit] = useState(FEW);
  const failing = useLive(['failing', limit], () => api.failing(limit));
  return { ...failing, showMore: limit < MOST ? () => setLimit(MOST) : undefined };
}

export function Failing({ failing }: { failing: FailingList }): VNode {
  const t = useConsoleTexts();
  const recover = (
    <ActionButton label={t.recover.action} dialog={(close) => <RecoverDialog onClose={close} />} />
  );
  return (
    <Section title={t.failing.title} of={failing} action={recover}>
      {({ data, has_more }) => (
        <>
          <ReceiverList receivers={data} empty={t.failing.none} />
          {has_more && failing.showMore && <button onClick={failing.showMore}>{t.failing.more}</button>}
          {has_more && !failing.showMore && <p class="small muted">{t.failing.onlyWorst(MOST)}</p>}
        </>
      )}
    </Section>
  );
}
