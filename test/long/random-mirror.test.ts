// Random schemas, DML and DDL through real Debezium, under default settings. Every run ends equal, or loudly stopped.
// SEED=17 runs one again, and RUNS=200 more of them. Every other twenty seeds have the guides' source config.
import t from 'tap'
import { FAITHFUL_SOURCE, newCopy, newSource, statementsIn } from '../support/mirror.ts'
import { RandomDatabase } from '../support/random-database.ts'
import { startWorker } from '../support/worker.ts'

const { SEED, RUNS = '40' } = process.env
const seeds = SEED ? [Number(SEED)] : Array.from({ length: Number(RUNS) }, (_, index) => index + 1)
const RUNS_PER_SOURCE = 20

/** The stops whose first statement is the right one here, as each change is of one column and has no USING of its own. */
const ANSWERABLE =
  /may be a rename|has converted its rows|would lose the time of day|not in the changes|default Debezium never sends/
/** The one change that no statement answers: the values that a new column gave to the old rows never reach Kafka. */
const UNANSWERABLE = /The table \S+ gets the new column .*, and no event says what its earlier rows hold/

const worker = await startWorker(t)
const tally = { equal: 0, 'equal after the printed ALTER': 0, stopped: 0 }

for (let start = 0; start < seeds.length; start += RUNS_PER_SOURCE) {
  await t.test(`from seed ${seeds[start]}`, async (t) => {
    const source = await newSource(t)
    const runs = []
    for (const seed of seeds.slice(start, start + RUNS_PER_SOURCE)) {
      const database = new RandomDatabase(source.db, `r${seed}`, seed)
      await database.create()
      const copy = await newCopy(t, source, database.schemas)
      if (seed % 2 === 0) await copy.dump()
      runs.push({ seed, database, copy })
    }
    await source.start(t, Math.floor((seeds[start]! - 1) / RUNS_PER_SOURCE) % 2 === 0 ? {} : FAITHFUL_SOURCE)
    const witness = await newCopy(t, source, [])
    await witness.start(t, worker)

    t.jobs = 4
    for (const { seed, database, copy } of runs) {
      t.test(`seed ${seed}`, async (t) => {
        const isLive = seed % 4 < 2
        if (isLive) await copy.start(t, worker)
        await database.live(60, 0.05, () => witness.settle())
        if (!isLive) await copy.start(t, worker)
        let [trace, answers] = [await copy.settle(), 0]
        for (; trace && ANSWERABLE.test(trace) && answers < 20; answers++) {
          await copy.db.query(statementsIn(trace)[0]!)
          await copy.restart()
          trace = await copy.settle()
        }
        const history = database.history.filter((sql) => /^(CREATE TABLE|ALTER)/.test(sql))
        if (SEED) t.comment(database.history.join(';\n'))
        if (trace) t.match(trace, UNANSWERABLE, 'it stops, and says why', { history })
        else t.same(await copy.differences(), [], 'the copy equals its source', { history })
        tally[trace ? 'stopped' : answers > 0 ? 'equal after the printed ALTER' : 'equal']++
      })
    }
  })
}
t.comment(JSON.stringify(tally))
