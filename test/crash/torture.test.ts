import t from 'tap'
import { run } from '../../dev/services/run.ts'
import { Chance } from '../../dev/torture/chance.ts'
import command from '../../dev/torture/command.ts'
import { differences } from '../../dev/torture/differences.ts'
import { Judge } from '../../dev/torture/judge.ts'
import { memoryTrend } from '../../dev/torture/memory.ts'
import type { Rig } from '../../dev/torture/rig.ts'
import { Source, sourceSetup } from '../../dev/torture/source.ts'
import { freshDatabase } from '../support/postgres.ts'
import { outsideTap } from '../support/worker.ts'

/** `npm run torture`, less the build if `npm test` has just made one. */
function torture(...args: string[]) {
  const entry = process.env.PENSTOCK_BUILT ? ['--import', './dev/typescript.mjs', 'dev/main.ts'] : ['dev/launch.mjs']
  const [program, ...rest] = outsideTap([process.execPath, ...entry, 'torture', ...args])
  return run(program, rest)
}

t.test('the judge tells a lost, a doubled and a stale row from another spelling', async (t) => {
  const row = { id: '7', amount: '12.50', made_at: new Date('2024-03-01T10:15:30.123Z') }
  const respelled = { made_at: '2024-03-01T10:15:30.123456Z', id: 7, amount: 12.5 }
  t.strictSame(differences([row], [respelled]), [])
  t.match(differences([row], []), [/^lacks amount=12.5 id=7/])
  t.match(differences([row], [row, respelled]), [/^should not have amount=12.5 id=7/])
  t.match(differences([row], [{ ...row, amount: 12.51 }]), [/^lacks amount=12.5 /, /^should not have amount=12.51 /])
})

t.test("the judge passes the source's own states, and no other", async (t) => {
  const db = await freshDatabase(t)
  await db.query(sourceSetup)
  const source = await Source.open(db.url, new Chance(1, 'source'))
  const judge = new Judge({ postgres: { wholeUrl: db.url } } as Rig, source)
  const [calm, over] = [new AbortController(), new AbortController()]
  t.teardown(() => over.abort())
  const verdict = judge.watchStates(over.signal).catch(String)

  await Promise.all([source.work(calm.signal), judge.untilFlowing(over.signal).finally(() => calm.abort())])
  t.ok(judge.states > 0)
  await db.query("SET judge.change = '0'; INSERT INTO journal SELECT * FROM journal LIMIT 1")
  t.match(await verdict, /a state that the source never had/)
})

t.test('the judge tells creeping memory from a peak', async (t) => {
  const minutes = Array.from({ length: 30 }, (_, minute) => minute)
  t.equal(memoryTrend(minutes.map((minute) => 200 + 10 * minute)).creeps, true)
  t.equal(memoryTrend(minutes.map((minute) => (minute % 7 === 0 && minute > 10 ? 500 : 200))).creeps, false)
})

t.test('a sink that does not exist is refused', async (t) => {
  await t.rejects(command(['--sinks', 'postgres,mongo']), /There is no sink named "mongo"/)
})

t.test('G1 to G4: real Debezium, three brokers and three workers, with each server killed once', async (t) => {
  // This seed's first three rounds have all the faults below, however quickly the servers come back.
  const output = await torture('--minutes', '0.1', '--seed', '60', '--sinks', 'postgres')
  t.comment(output.slice(output.indexOf('Survived')))
  for (const kind of [
    ...['source connector killed', 'broker killed', 'target killed', 'worker killed', 'worker frozen'],
    ...['connections cut', 'connections stalled', 'reply to COMMIT lost', 'config changed'],
  ]) {
    t.match(output, new RegExp(`^ +\\d+ ${kind}$`, 'm'))
  }
  t.match(output, /accounted for all \d+ records: \d+ applied, \d+ repeats/, 'G8')
  t.ok(Number(/found (\d+) states/.exec(output)?.[1]) >= 3, 'the judge saw the copy change')
})
