import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { useDelivery } from '../delivery.js';
import { useTexts } from '../i18n/index.js';
import { refresh } from '../requests.js';
import { Notice } from '../ui/notice.js';
import { Reason } from '../ui/reason.js';

export function TestResult({ receiverId, id }: { receiverId: string; id: string }): VNode {
  const t = useTexts().test;
  const { status = 'pending', attempt_log: [attempt] = [] } = useDelivery(receiverId, id).data ?? {};
  useEffect(() => {
    if (status !== 'pending') refresh();
  }, [status]);

  if (status === 'pending') return <Notice tone="neutral">{t.sending}</Notice>;
  return (
    <Notice tone={status === 'succeeded' ? 'good' : 'bad'}>
      <strong>{status === 'succeeded' ? t.succeeded : t.failed}</strong>
      {attempt && <Reason attempt={attempt} />}
    </Notice>
  );
}
