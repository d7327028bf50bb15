import type { Logger } from './logger.js';

/** A problem that lasts for a while. It is logged once when it begins, and once when it ends. */
export class Trouble {
  private isThere = false;

  constructor(
    private readonly log: Logger,
    private readonly messages: { found: string; mended: string },
  ) {}

  found(fields: object): void {
    if (!this.isThere) this.log.warn(fields, this.messages.found);
    this.isThere = true;
  }

  mended(): void {
    if (this.isThere) this.log.warn(this.messages.mended);
    this.isThere = false;
  }
}
