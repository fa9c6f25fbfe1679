import fc from 'fast-check'
import t from 'tap'
import { unmask } from '../../api/unmasking.ts'
import { Incidents } from '../../runtime/health/incidents.ts'
import { renderHealth } from '../../runtime/health/metrics.ts'
import { Roster } from '../../runtime/health/roster.ts'
import { symptomsOf, Verdicts } from '../../runtime/health/verdict.ts'

const NOW = Date.parse('2031-05-10T08:00:00Z')
const MINUTE = 60_000
const HOUR_KEPT = { ms: 3_600_000, bytes: null }

/** The facts of a connector with one task, which are healthy but for what is given. */
function facts({ connector = 'RUNNING', task = {}, reading = {}, lag = {}, survey = {}, ...rest } = {}) {
  const idle = { offset: 90n, startOffset: 0n, endOffset: 100n, records: 10, seconds: 1, bytes: 1000, retention: null }
  const lags = [{ topic: 'orders', partition: 0, ...idle, ...lag }]
  return {
    status: { connector: { state: connector }, tasks: [{ id: 0, state: 'RUNNING', ...task }] },
    readings: [{ id: 0, waiting: null, failure: null, incidents: [], catchingUp: [], ...reading }],
    survey: { lags, missingTopics: [], matchesNoTopic: false, deadLetterTopic: 'dead', ...survey },
    unavailable: [],
    kafkaTrouble: null,
    ...rest,
  }
}
const judge = (given) => new Verdicts().judge('shop', facts(given), NOW)
const waiting = (kind, reason, minutes = 0) => ({
  reading: { waiting: { kind, reason, since: NOW - minutes * MINUTE } },
})
const incident = (event, count, message?) => ({ reading: { incidents: [{ event, count, lastAt: NOW, message }] } })
const verified = (found) => ({
  reading: { verification: [{ table: 'public.t', checkedAt: NOW, differingRows: 0, problem: null, ...found }] },
})
const failed = (hint?) => ({ task: { state: 'FAILED' }, reading: { failure: { message: 'No.', hint, at: NOW } } })

t.test('what is well is ok', async (t) => {
  const cases = {
    'keeping up': {},
    'a rebalance': incident('rebalances', 3),
    'a harmless remark': incident('duplicate_messages', 3, 'Twice'),
    'an equal table': verified({}),
    'a lag far from retention': { lag: { seconds: 200, retention: { ms: 3_600_000, bytes: 1e6 } } },
    'a trimmed partition that is nearly read': { lag: { startOffset: 50n, retention: { ms: null, bytes: 1 } } },
  }
  for (const [what, given] of Object.entries(cases)) t.strictSame(judge(given), { level: 'ok', reasons: [] }, what)
})

t.test('each trouble gives its level, with a cause, a time and a cure', async (t) => {
  const cases = [
    ['down failed', failed('Grant it.'), { cause: 'No.', cure: 'Grant it.' }],
    ['down failed', { task: { state: 'FAILED', trace: 'Error: no file\n    at x' } }, { cause: /^Error: no file$/ }],
    ['down failed', { connector: 'FAILED' }, { cure: 'plugin' }],
    ['down failed', { connector: 'PAUSED', ...failed() }, {}],
    ['down failed', failed('Fix it, or add t:0:7 to transaction.skip.'), { skip: 't:0:7' }],
    ['down kafka-unreachable', { kafkaTrouble: 'refused' }, { cause: 'refused' }],
    ['down kafka-unreachable', waiting('fetch', 'no leader', 1), { since: '07:59:00' }],
    ['down outage', waiting('outage', 'retrying after: refused'), { cause: /^refused$/ }],
    ['warning waiting', waiting('sink', 'a lock'), { cure: 'target' }],
    ['down waiting', waiting('sink', 'a lock', 5), {}],
    ['warning waiting', waiting('sequencer', 'the rest of transaction 571: rows are missing'), { skip: /^571$/ }],
    ['warning waiting', waiting('sequencer', 'the END of transaction 3e11-4a:23, which'), { skip: /^3e11-4a:23$/ }],
    ['warning waiting', waiting('sequencer', 'the end offsets of the transaction topic'), { skip: undefined }],
    ['warning records-lost', incident('bad_records', 2, 'too long'), { cause: /^2 records.*too long/, cure: 'replay' }],
    ['warning records-lost', { ...incident('bad_records', 1), survey: { deadLetterTopic: null } }, { cure: 'rewind' }],
    ['warning records-lost', incident('keyless_rows_ignored', 4), { cause: 'keyless_rows_ignored: 4' }],
    ['warning exception', incident('rows_applied_late', 1, 'Late'), { cause: 'Late' }],
    ['warning catching-up', { reading: { catchingUp: ['public.t'] } }, { cause: 'public.t' }],
    ['warning rebalancing', incident('rebalances', 11), {}],
    ['warning table-differs', verified({ differingRows: 3 }), { cause: 'public.t (3 rows)' }],
    ['warning table-unverified', verified({ problem: 'no column x' }), { cause: 'no column x' }],
    ['warning topic-missing', { survey: { missingTopics: ['ordres'] } }, { cause: 'ordres' }],
    ['warning topic-missing', { survey: { matchesNoTopic: true } }, { cause: 'topics.regex' }],
    [
      'warning retention',
      { lag: { seconds: 2700, retention: HOUR_KEPT } },
      { cause: 'orders:0', cure: 'retention.ms' },
    ],
    ['warning retention', { lag: { retention: { ms: null, bytes: 1200 } } }, { cure: 'retention.bytes' }],
    ['warning retention', { lag: { startOffset: 88n, bytes: 1, retention: { ms: null, bytes: 1e9 } } }, {}],
    ['down retention', { lag: { startOffset: 95n } }, { cause: '5 unread records' }],
    ['warning behind', { lag: { seconds: 600, retention: HOUR_KEPT } }, { cause: '10 min behind' }],
    ['warning unassigned', { task: { state: 'UNASSIGNED' } }, {}],
    ['warning unknown', { survey: {}, unavailable: ['The worker b did not answer'] }, { cause: 'worker b' }],
    ['warning paused', { connector: 'PAUSED', task: { state: 'PAUSED' }, ...waiting('outage', 'from before') }, {}],
  ] as const
  for (const [expected, given, details] of cases) {
    const { level, reasons } = judge(given)
    t.equal(`${level} ${reasons[0]?.code}`, expected)
    t.match(reasons[0], { cause: /\w/, since: /^2031-05-10T/, cure: /\w\.$/, ...details })
  }
})

t.test('one cause is told once, and the worst comes first', async (t) => {
  const given = {
    ...waiting('group', 'refused', 2),
    kafkaTrouble: 'gone',
    unavailable: ['No lag'],
    connector: 'STOPPED',
  }
  t.match(
    judge(given).reasons,
    Object.assign([{ code: 'kafka-unreachable', since: '07:58:00' }, { code: 'stopped' }], { length: 2 }),
  )

  const both = facts(incident('bad_records', 2, 'older'))
  both.readings.push({
    ...both.readings[0],
    id: 1,
    incidents: [{ event: 'bad_records', count: 3, lastAt: NOW + 1, message: 'newer' }],
  })
  t.strictSame(
    symptomsOf(both, NOW).map(({ cause }) => cause),
    ['5 records could not be written. The last: newer'],
  )

  const metrics = await renderHealth(
    new Map([
      ['a', symptomsOf(facts(given), NOW)],
      ['b', []],
    ]),
  )
  t.strictSame(metrics.match(/^penstock.*/gm), [
    'penstock_health{connector="a"} 2',
    'penstock_health{connector="b"} 0',
    'penstock_health_reason{connector="a",reason="stopped"} 1',
    'penstock_health_reason{connector="a",reason="kafka-unreachable"} 2',
  ])
})

t.test('a reason with no time of its own keeps the time at which it was first seen', async (t) => {
  const verdicts = new Verdicts()
  const sinceAt = (minutes: number, connector = 'STOPPED') =>
    (Date.parse(verdicts.judge('shop', facts({ connector }), NOW + minutes * MINUTE).reasons[0]?.since) - NOW) / MINUTE
  t.strictSame(
    [sinceAt(0), sinceAt(1), sinceAt(2), sinceAt(3, 'RUNNING'), sinceAt(4), sinceAt(60)],
    [0, 0, 0, NaN, 4, 60],
  )
})

t.test('incidents count for ten minutes', async (t) => {
  const incidents = new Incidents()
  for (const event of ['records_read', 'rows_of_dropped_tables', 'documents_rejected']) incidents.note(event, 2, NOW)
  incidents.note('documents_rejected', 1, NOW + 5 * MINUTE)
  incidents.note('bad_records', 0, NOW, 'none')
  const after = (minutes: number) =>
    incidents.recent(NOW + minutes * MINUTE).map(({ event, count }) => `${event} ${count}`)
  t.strictSame([after(10), after(11), after(16)], [['documents_rejected 3'], ['documents_rejected 1'], []])
})

t.test('a worker is lost until it is back, or replaced, or an hour has passed', async (t) => {
  const roster = new Roster()
  const lostWith = (workers: string, minutes = 0) => {
    roster.update([...workers], NOW + minutes * MINUTE)
    return roster
      .lost(NOW + minutes * MINUTE)
      .map(({ id }) => id)
      .join('')
  }
  t.strictSame(
    [
      lostWith('abc'),
      lostWith('a'),
      lostWith('ac'),
      lostWith('acd'),
      lostWith('ac'),
      lostWith('ac', 59),
      lostWith('ac', 60),
    ],
    ['', 'bc', 'b', '', 'd', 'd', ''],
  )
})

t.test('a mask stands for the stored secret, and is never stored in its place', async (t) => {
  const secret = fc.string({ unit: fc.constantFrom(...'a@:/$&.*()\\\n'), minLength: 1 })
  const url = (host: string, password: string) => `jdbc:x://u:${password}@${host}/db?a=(b)`
  fc.assert(
    fc.property(
      secret,
      (password) =>
        unmask('url', url('new', '[hidden]'), url('old', password), url('old', '[hidden]')) === url('new', password),
    ),
    { seed: 1 },
  )
  t.equal(unmask('password', '[hidden]', 'line\nline', '[hidden]'), 'line\nline')
  t.equal(unmask('password', 'other', 'secret', '[hidden]'), 'other')
  t.equal(unmask('mask', 'was [hidden]', '[hidden]', '[hidden]'), 'was [hidden]', 'a value may be that very text')
  t.throws(() => unmask('password', '[hidden]new', 'secret', '[hidden]'), /Type the secret/)
  t.throws(() => unmask('password', '[hidden]', '', ''), /Type the secret/)
})
