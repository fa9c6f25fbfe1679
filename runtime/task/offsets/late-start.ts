// G9: a copy that starts after Kafka has deleted the beginning of a table's topic lacks the rows that were there.
import type { Connector } from '../../config/connector.ts'
import type { OffsetAt } from '../../kafka/index.ts'
import { lateStartError } from '../../pipeline/fault-error.ts'
import { formatOf } from '../../transactions/index.ts'

/**
 * Throws for such a partition if the config says that it has change events. Otherwise its records must tell.
 *
 * @param starts Of the partitions that have no offset.
 */
export function lateStartsAmong(connector: Connector, starts: readonly OffsetAt[]): OffsetAt[] {
  const { sink, sinkConfig, consumer, transactions, raw, isDataTopic } = connector
  const format = raw['change.format']?.trim().toLowerCase()
  if (consumer['auto.offset.reset'] !== null || format === 'none' || !sink.definition.copiesTables?.(sinkConfig, raw))
    return []
  const late = starts.filter(({ topic, offset }) => offset > 0n && isDataTopic(topic))
  if (!format && formatOf(transactions) === null) return late
  const first = late.find(({ topic }) => !topic.includes('heartbeat'))
  if (first) throw lateStartError(first)
  return []
}
