import type { VNode } from 'preact';
import { formatTime } from '../i18n/index.js';
import { ActionButton, LiftDialog } from './actions.js';
import { api, type Hold } from './api.js';
import { useLive } from './live.js';
import { Section } from './section.js';
import { useConsoleTexts } from './texts/index.js';
import { Whom } from './whom.js';

/** The holds in force, or those of them that concern one view. */
export function Holds({
  action,
  concerns = () => true,
}: {
  action: VNode;
  concerns?: (hold: Hold) => boolean;
}): VNode {
  const t = useConsoleTexts();
  return (
    <Section title={t.hold.title} of={useLive(['holds'], () => api.holds())} action={action}>
      {({ data, has_more }) => (
        <>
          {!data.some(concerns) && <p class="muted">{t.hold.none}</p>}
          {data.some(concerns) && (
            <ul class="items">
              {data.filter(concerns).map((hold) => (
                <li key={hold.id}>
                  <div class="spread">
                    <Whom account_id={hold.account_id} host={hold.host} />
                    <ActionButton
                      label={t.lift.action}
                      dialog={(close) => <LiftDialog hold={hold} onClose={close} />}
                    />
                  </div>
                  <p>{hold.reason}</p>
                  <p class="small muted">{formatTime(hold.created_at)}</p>
                </li>
              ))}
            </ul>
          )}
          {has_more && <p class="small muted">{t.onlyNewest(data.length)}</p>}
        </>
      )}
    </Section>
  );
}
