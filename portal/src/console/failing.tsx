import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { ActionButton, RecoverDialog } from './actions.js';
import { api } from './api.js';
import { useLive } from './live.js';
import { ReceiverList } from './receiver-list.js';
import { Section } from './section.js';
import { useConsoleTexts } from './texts/index.js';

const [FEW, MOST] = [5, 200];

/** The failing receivers, those with the most events waiting first. */
export function Failing(): VNode {
  const t = useConsoleTexts();
  const [limit, setLimit] = useState(FEW);
  const failing = useLive(['failing', limit], () => api.failing(limit));
  const recover = (
    <ActionButton label={t.recover.action} dialog={(close) => <RecoverDialog onClose={close} />} />
  );
  return (
    <Section title={t.failing.title} of={failing} action={recover}>
      {({ data, has_more }) => (
        <>
          <ReceiverList receivers={data} empty={t.failing.none} />
          {has_more && limit < MOST && <button onClick={() => setLimit(MOST)}>{t.failing.more}</button>}
          {has_more && limit === MOST && <p class="small muted">{t.failing.onlyWorst(MOST)}</p>}
        </>
      )}
    </Section>
  );
}
