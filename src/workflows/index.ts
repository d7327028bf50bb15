export { DeliverWebhook } from './deliver-webhook.js';
