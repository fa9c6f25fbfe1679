// What Kafka's offsets and topic settings say of a connector's health.
import { totalLag, type PartitionLag } from '../operations/lag.ts'
import { partitionKey } from '../task/partition-key.ts'
import type { Survey, Symptom } from './facts.ts'
import { counted, duration, someOf } from './wording.ts'

const BEHIND_SECONDS = 300
/** The share of what a topic keeps that the lag may fill. */
const RETENTION_SHARE = 0.75

function missing({ missingTopics, matchesNoTopic }: Survey): Symptom[] {
  const causes = [
    ...(missingTopics.length > 0 ? [`Kafka has no topic ${someOf(missingTopics)}`] : []),
    ...(matchesNoTopic ? ['No topic in Kafka matches topics.regex'] : []),
  ]
  const cure = "Correct the name, or start the source that makes the topic. If it is there, check the consumer's ACLs."
  return causes.map((cause) => ({ code: 'topic-missing', level: 'warning', cause, cure }))
}

/** The setting that is about to delete unread records, if any is. */
function limitInSight({
  retention,
  records,
  seconds,
  startOffset,
  endOffset,
  bytes,
}: PartitionLag): string | undefined {
  if (retention === null) return undefined
  if (retention.ms !== null && (seconds ?? 0) * 1000 >= retention.ms * RETENTION_SHARE) return 'retention.ms'
  if (retention.bytes === null) return undefined
  // A partition that has been trimmed shows how many records fit. Before that, their size has to be estimated.
  const share = startOffset > 0n ? records / Number(endOffset - startOffset) : (bytes ?? 0) / retention.bytes
  return share >= RETENTION_SHARE ? 'retention.bytes' : undefined
}

function retention({ lags }: Survey): Symptom[] {
  const overtaken = lags.filter(({ offset, startOffset }) => offset < startOffset)
  if (overtaken.length > 0) {
    const gone = overtaken.reduce((sum, { offset, startOffset }) => sum + Number(startOffset - offset), 0)
    const cause = `Kafka has deleted ${counted(gone, 'unread record')} of ${someOf(overtaken.map(partitionKey))}`
    const cure =
      'Stop the connector, rewind it to the oldest record that is left, and have the source send the rows again.'
    return [{ code: 'retention', level: 'down', cause, cure }]
  }
  const threatened = lags.filter(limitInSight)
  if (threatened.length === 0) return []
  const cause = `Kafka is about to delete unread records of ${someOf(threatened.map(partitionKey))}`
  const limits = [...new Set(threatened.map(limitInSight))].join(' and ')
  const cure = `Raise ${limits} of the topic now, and then get the connector to catch up.`
  return [{ code: 'retention', level: 'warning', cause, cure }]
}

function behind({ lags }: Survey): Symptom[] {
  const { records, seconds } = totalLag(lags)
  if (seconds < BEHIND_SECONDS) return []
  const cause = `The target is ${duration(seconds)} behind, with ${counted(records, 'record')} to write`
  const cure = 'If the lag is not falling and nothing else is wrong, give the worker or the target more capacity.'
  return [{ code: 'behind', level: 'warning', cause, cure }]
}

export function topicSymptoms(survey: Survey): Symptom[] {
  return [...missing(survey), ...retention(survey), ...behind(survey)]
}
