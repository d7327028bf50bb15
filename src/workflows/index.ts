export { DeliverWebhook } from './deliver-webhook.js';
export { RunCompletion } from './run-completion.js';
