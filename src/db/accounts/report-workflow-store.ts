import type { ReportWorkflow } from '../../domain/activities.js';
import type { Database } from '../connection/database.js';
import { statement } from '../statement.js';

const note = statement(`
  INSERT INTO report_workflows (run_id, workflow_id, account_hash, event_id)
  VALUES ($runId, $workflowId, sha256(convert_to($accountId, 'UTF8')), $eventId) ON CONFLICT (run_id) DO NOTHING`);

/** The deletion is delayed, so that a caller who is waiting for the workflow's result still gets it. */
const discardIfErased = statement(`
  UPDATE report_workflows SET delete_at = now() + interval '10 seconds', account_hash = NULL
  WHERE run_id = $runId AND (
    (SELECT body IS NULL FROM events WHERE id = event_id) OR $isRefused AND (
      EXISTS (SELECT FROM tombstones WHERE hash = account_hash) OR EXISTS (SELECT FROM erasures WHERE account_id = $accountId)
    )
  )`);

/** Taking a row postpones it, so that a deletion that keeps failing does not block the others. */
const TAKE_DUE = `
  UPDATE report_workflows SET delete_at = now() + interval '15 seconds' WHERE run_id = ANY (ARRAY(
    SELECT run_id FROM report_workflows WHERE delete_at <= now() ORDER BY delete_at LIMIT $1 FOR UPDATE SKIP LOCKED
  ))
  RETURNING run_id AS "runId", workflow_id AS "workflowId"`;

/** Which `RunCompletion` workflows hold an account's reports in their histories, so that an erasure can delete them. */
export class ReportWorkflowStore {
  constructor(private readonly db: Database) {}

  /**
   * Call this before the report is checked, because the text of a duplicate or refused report is in the history too.
   */
  async note(workflow: ReportWorkflow, accountId: string, eventId?: string): Promise<void> {
    await this.db.query(...note({ ...workflow, accountId, eventId }));
  }

  /**
   * Schedules the workflow's deletion if its run was erased, or if its report was refused and its account was erased.
   */
  async discardIfErased({ runId }: ReportWorkflow, accountId: string, isRefused: boolean): Promise<void> {
    await this.db.query(...discardIfErased({ runId, accountId, isRefused }));
  }

  /** Returns the workflows that are due for deletion. Each row stays until `settle` is called for it. */
  takeDue(limit: number): Promise<ReportWorkflow[]> {
    return this.db.query(TAKE_DUE, [limit]);
  }

  async settle({ runId }: ReportWorkflow): Promise<void> {
    await this.db.query('DELETE FROM report_workflows WHERE run_id = $1', [runId]);
  }
}
