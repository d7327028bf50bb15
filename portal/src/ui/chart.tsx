import type { VNode } from 'preact';
import { formatNumber, formatTime, useTexts } from '../i18n/index.js';
import { Disclosure } from './disclosure.js';
import { Facts } from './facts.js';

const HEIGHT = 40;
const STEP = 10;
const BAR = 7.5;
/** So that one failure among thousands of successes still shows. */
const LEAST_BAR = 2;

interface ChartProps {
  title: string;
  /** Undefined until the hours have been loaded. */
  hours: { start: string; succeeded: number; failed: number }[] | undefined;
  hasAxis?: boolean;
}

/** A bar for each hour, with failures on top of successes. */
export function Chart({ title, hours: given, hasAxis }: ChartProps): VNode {
  const t = useTexts().chart;
  const hours = given ?? [];
  const most = Math.max(1, ...hours.map(({ succeeded, failed }) => succeeded + failed));
  const heightOf = (count: number): number =>
    count && Math.max((count / most) * (HEIGHT - LEAST_BAR), LEAST_BAR);
  const total = (kind: 'succeeded' | 'failed'): string =>
    given ? formatNumber(hours.reduce((sum, hour) => sum + hour[kind], 0)) : '…';
  const countsOf = ({ succeeded, failed }: { succeeded: number; failed: number }): string =>
    `${formatNumber(succeeded)} ${t.succeeded}, ${formatNumber(failed)} ${t.failed}`;

  return (
    <div class="chart">
      <svg
        viewBox={`0 0 ${Math.max(hours.length, 1) * STEP} ${HEIGHT}`}
        preserveAspectRatio="none"
        role="img"
        aria-label={title}
      >
        {hours.map(({ start, succeeded, failed }, index) => {
          const [good, bad, x] = [heightOf(succeeded), heightOf(failed), index * STEP + (STEP - BAR) / 2];
          return (
            <g key={start}>
              <title>{`${formatTime(start)}: ${countsOf({ succeeded, failed })}`}</title>
              <rect class="track" x={x} width={BAR} height={HEIGHT} />
              <rect class="succeeded" x={x} y={HEIGHT - good} width={BAR} height={good} />
              <rect class="failed" x={x} y={HEIGHT - good - bad} width={BAR} height={bad} />
            </g>
          );
        })}
      </svg>
      {hasAxis && (
        <div class="spread small muted">
          <span>{t.start}</span>
          <span>{t.end}</span>
        </div>
      )}
      <div class="legend small">
        <span class="succeeded">{`${total('succeeded')} ${t.succeeded}`}</span>
        <span class="failed">{`${total('failed')} ${t.failed}`}</span>
      </div>
      {hasAxis && (
        <Disclosure title={t.byHour}>
          <Facts
            items={hours
              .toReversed()
              .map((hour) => [formatTime(hour.start), hour.succeeded + hour.failed > 0 && countsOf(hour)])}
          />
        </Disclosure>
      )}
    </div>
  );
}
