import t from 'tap'
import { Chance } from '../../dev/torture/chance.ts'
import command from '../../dev/torture/command.ts'
import { differences } from '../../dev/torture/differences.ts'
import { Judge } from '../../dev/torture/judge.ts'
import { memoryTrend } from '../../dev/torture/memory.ts'
import type { Rig } from '../../dev/torture/rig.ts'
import { createSource } from '../../dev/torture/schema.ts'
import { Source } from '../../dev/torture/source.ts'
import { freshDatabase } from '../support/postgres.ts'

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
  await createSource(db.url)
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
