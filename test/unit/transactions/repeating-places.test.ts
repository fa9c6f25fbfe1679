import t from 'tap'
import { ModelSource } from '../../support/model-source.ts'
import { Driver } from './driver.ts'

await t.test('rows whose places repeat, as in a compressed binlog, are joined by their numbers', async (t) => {
  for (const sentBefore of [2, 3, 4]) {
    const source = new ModelSource({ database: 'mysql-gtid', layout: 'mixed' })
    source.commit([0, 1, 2, 3, 4].map((key) => ({ table: 'a', key })))
    const firstStart = source.send(1 + sentBefore).flush()
    const records = [...firstStart, ...source.crash('continues', sentBefore - 2).drain()]
    for (const { value, change } of records) {
      if (change) Object.assign(value.source, { pos: 5n, row: Number(change.split('.')[1]) % 2 })
    }
    const { applied } = new Driver(source.subscription).produce(records).settle()
    t.same(
      applied.map(({ records }) => records.map(({ change }) => change)),
      source.truth.map(({ changes }) => changes),
    )
  }
})
