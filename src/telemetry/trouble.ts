import type { Logger } from './logger.js';

/** Something that goes wrong for a while. It is logged once as it begins, and once when it is mended. */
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
