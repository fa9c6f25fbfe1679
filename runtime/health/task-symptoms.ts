// What a connector's statuses and its tasks' own figures say of its health.
import type { Status } from '../cluster/status-store.ts'
import type { Facts, Reading, Symptom } from './facts.ts'
import { LOSS, RECENT_MINUTES, type Incident } from './incidents.ts'
import { count, counted, someOf } from './wording.ts'

/** A wait that may end by itself counts as down once it has lasted this long. */
const STALLED_MS = 300_000
const MAX_REBALANCES = 10
/** Remarks that lose nothing, or that tell again what `bad_records` tells. */
const HARMLESS = ['rebalances', 'duplicate_messages', 'transactions_passed_over']

const CLEARS = `This clears ${RECENT_MINUTES} minutes after the last one.`

export function kafkaUnreachable(cause: string): Symptom {
  const cure = 'Check the brokers, and the network and credentials that lead to them. The tasks go on by themselves.'
  return { code: 'kafka-unreachable', level: 'down', cause, cure }
}

function skipIn(text: string, pattern: RegExp): Pick<Symptom, 'skip'> {
  const skip = pattern.exec(text)?.[1]
  return skip === undefined ? {} : { skip }
}

/** A failure outside a task, or on a worker that does not answer, has only its trace. */
function failure({ trace = 'No cause was recorded.' }: Status, known?: Reading['failure']): Symptom {
  const cure = known?.hint ?? 'Remove the cause, then restart the connector.'
  return {
    code: 'failed',
    level: 'down',
    cause: known?.message ?? trace.replace(/\n {4}at .*/s, ''),
    cure,
    ...(known && { at: known.at }),
    ...skipIn(cure, /\badd (\S+) to transaction\.skip/i),
  }
}

function wait({ waiting }: Reading, now: number): Symptom[] {
  // The survey names the very topics that are missing.
  if (waiting === null || waiting.kind === 'topics') return []
  const { kind, reason, since: at } = waiting
  if (kind === 'group' || kind === 'fetch')
    return [{ ...kafkaUnreachable(reason.includes('Kafka') ? reason : `Waiting for Kafka: ${reason}`), at }]
  if (kind === 'outage') {
    const cure = 'Bring it back, or correct the config. Nothing is lost, and the task goes on by itself.'
    return [{ code: 'outage', level: 'down', cause: reason.replace(/^retrying after: /, ''), at, cure }]
  }
  const level = now - at < STALLED_MS ? 'warning' : 'down'
  const symptom = { code: 'waiting', level, cause: `Waiting for ${reason}`, at } as const
  if (kind === 'sink') return [{ ...symptom, cure: 'Look at the target: it is locked, busy or does not answer.' }]
  if (kind === 'openTransaction') {
    return [{ ...symptom, cure: 'Have its producer commit or abort, or wait for its transaction.timeout.ms.' }]
  }
  const skip = skipIn(reason, /\btransaction (\S*\d[^\s,;]*?)[,:;.]?(?:\s|$)/)
  const otherwise = skip.skip === undefined ? '' : ' If the rest of the transaction will never come, skip it.'
  return [{ ...symptom, ...skip, cure: `Check that the source connector runs and is not behind.${otherwise}` }]
}

function incidentSymptom(
  { event, count: amount, lastAt: at, message }: Incident,
  { survey, readings }: Facts,
): Symptom {
  const symptom = { code: 'records-lost', level: 'warning', at } as const
  if (event !== 'bad_records' && !LOSS.test(event)) {
    const cure = `A guarantee was waived for those records. If in doubt, verify the copy. ${CLEARS}`
    return { ...symptom, code: 'exception', cause: message ?? event, cure }
  }
  if (event !== 'bad_records') {
    const cause = message ?? `The sink has left records out (${event}: ${count(amount)})`
    return { ...symptom, cause, cure: `If the target needs those rows, send them again from the source. ${CLEARS}` }
  }
  const isWhole = readings.some(({ incidents }) => incidents.some((one) => one.event === 'transactions_passed_over'))
  const others = isWhole ? `, nor the rest of ${amount === 1 ? 'its transaction' : 'their transactions'}` : ''
  const cause = `${counted(amount, 'record')} could not be written${others}${amount === 1 ? '' : '. The last'}: ${message ?? ''}`
  const cure =
    survey?.deadLetterTopic === null
      ? 'No dead-letter topic has kept them. Set errors.deadletterqueue.topic.name, remove the cause, and rewind.'
      : 'Look at the dead letters, remove the cause, and replay them.'
  return { ...symptom, cause, cure: `${cure} ${CLEARS}` }
}

/** One for each event, over all tasks. */
function incidentSymptoms(facts: Facts): Symptom[] {
  const byEvent = new Map<string, Incident>()
  const incidents = facts.readings.flatMap((reading) => reading.incidents).sort((a, b) => a.lastAt - b.lastAt)
  for (const incident of incidents.filter(({ event }) => !HARMLESS.includes(event))) {
    byEvent.set(incident.event, { ...incident, count: incident.count + (byEvent.get(incident.event)?.count ?? 0) })
  }
  return [...byEvent.values()].map((incident) => incidentSymptom(incident, facts))
}

function rebalances({ id, incidents }: Reading): Symptom[] {
  const seen = incidents.find(({ event, count: times }) => event === 'rebalances' && times > MAX_REBALANCES)
  if (!seen) return []
  const cause = `Task ${id} was given its partitions ${seen.count} times in ${RECENT_MINUTES} minutes`
  const cure = 'Look for workers that restart or freeze, and at the network to Kafka.'
  return [{ code: 'rebalancing', level: 'warning', cause, at: seen.lastAt, cure }]
}

function states({ status: { connector, tasks }, readings }: Facts): Symptom[] {
  if (connector.state === 'FAILED') {
    const cure = 'Give every worker the plugin, or run the connector on Java Kafka Connect and delete it here.'
    return [{ ...failure(connector), cure }]
  }
  const failures = tasks
    .filter(({ state }) => state === 'FAILED')
    .map((task) => failure(task, readings.find(({ id }) => id === task.id)?.failure))
  if (connector.state !== 'RUNNING') {
    const code = connector.state === 'PAUSED' ? 'paused' : 'stopped'
    const cure = 'Resume it before Kafka deletes what it has not read, or delete it.'
    return [...failures, { code, level: 'warning', cause: `The connector is ${code}, so nothing is written`, cure }]
  }
  const idle = tasks.filter(({ state }) => state !== 'RUNNING' && state !== 'FAILED').map(({ id }) => String(id))
  if (tasks.length > 0 && idle.length === 0) return failures
  const cause = idle.length === tasks.length ? 'No task has started yet' : `Task ${someOf(idle)} has not started yet`
  const cure = 'That takes a few seconds. If it lasts, look at the workers and their logs.'
  return [...failures, { code: 'unassigned', level: 'warning', cause, cure }]
}

function catchingUp({ readings }: Facts): Symptom[] {
  const tables = readings.flatMap((reading) => reading.catchingUp)
  if (tables.length === 0) return []
  const cause = `Still catching up, outside the source's transactions: ${someOf(tables)}`
  const cure = 'Wait for it to end by itself. Until then, readers may see these tables out of step with the others.'
  return [{ code: 'catching-up', level: 'warning', cause, cure }]
}

function verification({ readings }: Facts): Symptom[] {
  const tables = readings.flatMap((reading) => reading.verification ?? [])
  const differing = tables.filter(({ differingRows }) => differingRows > 0)
  const doubts = tables.flatMap(({ table, problem }) => (problem === null ? [] : `${table} (${problem})`))
  const symptoms: Symptom[] = []
  if (differing.length > 0) {
    const cause = `The copy differs from its source in ${someOf(differing.map(({ table, differingRows }) => `${table} (${counted(differingRows, 'row')})`))}`
    const cure = 'Run penstock verify with --repair, and find out what else writes to the copy.'
    symptoms.push({
      code: 'table-differs',
      level: 'warning',
      cause,
      at: Math.max(...differing.map(({ checkedAt }) => checkedAt ?? 0)),
      cure,
    })
  }
  if (doubts.length > 0) {
    const cure = 'Check verify.source.url, and that both databases have the table and let it be read.'
    symptoms.push({ code: 'table-unverified', level: 'warning', cause: `Not found equal: ${someOf(doubts)}`, cure })
  }
  return symptoms
}

export function taskSymptoms(facts: Facts, now: number): Symptom[] {
  const isRunning = ({ id }: Reading): boolean =>
    facts.status.tasks.some((task) => task.id === id && task.state === 'RUNNING')
  return [
    ...states(facts),
    ...facts.readings.filter(isRunning).flatMap((reading) => wait(reading, now)),
    ...incidentSymptoms(facts),
    ...catchingUp(facts),
    ...verification(facts),
    ...facts.readings.flatMap(rebalances),
  ]
}
