import type { VNode } from 'preact';
import { CHAT_SERVICES } from '../chats.js';
import { useTexts } from '../i18n/index.js';
import { TextField } from '../ui/field.js';
import { Notice } from '../ui/notice.js';
import type { SectionProps } from './props.js';
import { doubtIn, type Form, UNCONFIRMED } from './receiver-form.js';

type DestinationProps = SectionProps & { before: Form };

/** Chooses between the customer's own server and a chat service. */
export function DestinationSwitch({ form, before, edit }: DestinationProps): VNode {
  const t = useTexts().chat;
  return (
    <div class="switch" role="group" aria-label={t.destination}>
      <button type="button" aria-pressed={!form.chat} onClick={() => edit({ chat: undefined })}>
        {t.server}
      </button>
      {CHAT_SERVICES.map((service) => {
        const known = [form.chat, before.chat].find((chat) => chat?.service === service);
        return (
          <button
            key={service}
            type="button"
            aria-pressed={form.chat?.service === service}
            onClick={() => edit({ chat: known ?? { service, address: '', chatId: '' } })}
          >
            {service}
          </button>
        );
      })}
    </div>
  );
}

/** A server's URL, or what a chat service gives its users. */
export function DestinationFields({ form, before, edit, error }: DestinationProps): VNode {
  const t = useTexts();
  const { chat, url } = form;
  const fault = error?.faultIn('url');
  const reasons: Partial<Record<string, string>> = { ...t.urlProblems, [UNCONFIRMED]: t.form.confirmUrl };
  const urlProblem = reasons[fault?.reason ?? ''];

  if (!chat) {
    const doubt = doubtIn(form, before);
    return (
      <>
        <TextField
          label={t.form.url}
          value={url}
          onChange={(typed) => edit({ url: typed })}
          inputMode="url"
          placeholder="https://example.com/webhooks"
          help={t.form.urlHelp}
          fault={fault}
          error={urlProblem}
        />
        <div role="status">{doubt && <Notice tone="waiting">{t.form.doubts[doubt]}</Notice>}</div>
      </>
    );
  }

  const { label, help, example } = t.chat.services[chat.service];
  return (
    <>
      <TextField
        key={chat.service}
        label={label}
        value={chat.address}
        onChange={(address) => edit({ chat: { ...chat, address } })}
        placeholder={example}
        help={help}
        fault={fault ?? error?.faultIn('address')}
        error={urlProblem ?? (error?.faultIn('address') && `${t.chat.notLike(example)} ${help}`)}
      />
      {chat.service === 'Telegram' && (
        <TextField
          label={t.chat.chatId}
          value={chat.chatId}
          onChange={(chatId) => edit({ chat: { ...chat, chatId } })}
          placeholder="-1001234567890"
          help={t.chat.chatIdHelp}
          fault={error?.faultIn('chatId')}
          error={error?.faultIn('chatId') && `${t.chat.notLike('-1001234567890')} ${t.chat.chatIdHelp}`}
        />
      )}
    </>
  );
}
