import type { BadRecord } from '../bad-record.ts'
import { describeRecord } from '../partition-key.ts'
import type { TaskScope } from '../task-scope.ts'

/** Does with bad records what the connector's `errors.*` keys ask, and resolves when their dead letters are safe. */
export async function reportBadRecords(
  { connector, log, monitor, deadLetters }: TaskScope,
  records: readonly BadRecord[],
  signal: AbortSignal,
  onProgress: () => void,
): Promise<void> {
  await deadLetters?.send(records, signal, (count) => {
    monitor.count('dead_letters', count)
    onProgress()
  })
  // A record that fails the task is not lost: the task starts again with it.
  const isSkipped = connector.errors['errors.tolerance'] === 'all'
  monitor.count('bad_records', records.length, isSkipped ? records.at(-1)?.failure.fault.message : undefined)
  for (const { origin, offset, timestamp, transaction, failure } of records) {
    if (transaction && isSkipped) {
      const fate = deadLetters ? 'went to the dead-letter topic' : 'was skipped'
      const message = `Source transaction ${transaction.id} ${fate}, for ${describeRecord(origin, offset)}`
      monitor.remark('transactions_passed_over', message)
    }
    if (!connector.errors['errors.log.enable']) continue
    const place = connector.errors['errors.log.include.messages'] && { ...origin, offset: String(offset), timestamp }
    log.error({ stage: failure.stage, plugin: failure.plugin, reason: failure.fault.message, ...place }, 'Bad record')
  }
}
