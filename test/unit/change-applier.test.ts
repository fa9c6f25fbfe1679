// Random histories of one table through a ChangeApplier, into stores that crash at any write.
import t from 'tap'
import { seededRandom } from '../../dev/bench/streams/random.ts'
import { ChangeApplier, changeSettings, defineConfig, MemoryNotebook, RetriableError } from '../../sdk/index.ts'

const config = defineConfig(changeSettings).parse({})
const table = { server: 'east', database: 'shop', namespace: 'public', table: 'orders' }

/** @param layouts The number of partitions in each stretch of the history. */
function history(random, layouts: number[], { isReplaced = false }) {
  const [rows, log] = [new Map(), []]
  const origins = Array.from({ length: Math.max(...layouts) }, (_, partition) => ({ topic: 'orders', partition }))
  const ends = origins.map(() => 0n)
  let [position, time] = [90_000, 0]
  for (const partitions of layouts) {
    const emit = (action, id, row = {}, details = {}) => {
      const origin = origins[(id ?? random(9)) % partitions]
      const step = { place: 'orders', table, action, ...details }
      log.push({
        target: { step },
        key: `${position} ${time} ${id ?? ''}`,
        row,
        origin,
        offset: ends[origin.partition]++,
      })
    }
    for (let count = 0; count < 25; count++) {
      position = isReplaced && random(20) === 0 ? random(1000) : position + 1 + random(50)
      time += 1 + random(3)
      const [id, other, choice] = [random(6), random(6), random(20)]
      const [title, body] = [`t${time}`, `b${time}`.padEnd(24, '.')]
      const row = rows.get(id)
      if (choice === 0) {
        rows.clear()
        emit('truncate')
      } else if (!row || choice < 4) {
        rows.set(id, { title, body })
        emit('put', id, { title, body })
      } else if (choice < 8) {
        rows.delete(id)
        emit('delete', id)
      } else if (choice < 13 && !rows.has(other)) {
        rows.delete(id)
        rows.set(other, { ...row, title })
        emit('leave', id)
        emit('arrive', other, { title }, { kept: ['body'], formerKey: String(id) })
      } else {
        rows.set(id, { ...row, title })
        emit('put', id, { title }, { kept: ['body'] })
      }
    }
  }
  return { log, origins, expected: Object.fromEntries(rows) }
}

/** An `enforced` store lands the writes of different rows in any order, and a `stored` one takes any write. */
function target(random, versions) {
  const [rows, pages] = [new Map(), new MemoryNotebook()]
  const state = { stepsLeft: Infinity, rows, pages }
  const step = () => {
    if (state.stepsLeft-- <= 0) throw new RetriableError('The worker crashed')
  }
  const columnsOf = ({ row }) => new Map(Object.entries(row))
  const store = {
    versions,
    columnsOf,
    flush: async () => step(),
    read: async (wanted) => wanted.map(({ key }) => rows.get(key)),
    async write(writes) {
      const first = random(6)
      const lane = ({ key }) => (versions === 'enforced' ? (Number(key) + first) % 6 : 0)
      for (const { record, key, version, inherited, mayCross } of writes.toSorted(
        (one, other) => lane(one) - lane(other),
      )) {
        step()
        if (versions === 'enforced' && rows.get(key)?.version > version) continue
        const hasVersion = versions === 'enforced' || mayCross || inherited
        const columns = new Map([...columnsOf(record), ...(inherited ?? [])])
        if (columns.size === 0) rows.delete(key)
        else rows.set(key, { version: hasVersion ? version : null, columns })
      }
    },
    async truncate(_record, highest) {
      for (const [key, { version }] of rows) {
        step()
        if ((version ?? 0n) <= highest) rows.delete(key)
      }
    },
  }
  const notebook = {
    read: (ids) => pages.read(ids),
    async write(some) {
      for (const page of some) {
        step()
        await pages.write(new Map([page]))
      }
    },
  }
  return { state, store, notebook }
}

/** @param lag How far a partition may be read ahead of the others. */
async function play(seed, { layouts, lag = 0, isSequenced = false, ...traits }) {
  const random = seededRandom(seed)
  const { log, origins, expected } = history(random, layouts, traits)
  const { state, store, notebook } = target(random, seed % 2 ? 'enforced' : 'stored')
  const context = { transactionFormat: isSequenced ? 'debezium' : null, rawConfig: {}, count() {} }
  const open = () => {
    const applier = new ChangeApplier({ config, context, notebook, placeHint: '' })
    applier.expect(origins)
    return applier
  }
  async function deliver(from) {
    let [applier, unread] = [open(), log.slice(from)]
    while (unread.length > 0) {
      const [rest, batch] = [[...unread], []]
      for (let count = 1 + random(12); count > 0 && rest.length > 0; count--) {
        const { origin } = rest[random(Math.min(rest.length, lag + 1))]
        batch.push(
          ...rest.splice(
            rest.findIndex((record) => record.origin === origin),
            1,
          ),
        )
      }
      state.stepsLeft = random(4) === 0 ? random(12) : Infinity
      try {
        const cut = random(batch.length + 1)
        await applier.apply([batch.slice(0, cut), batch.slice(cut)], store)
        await applier.commit(store)
        if (random(8) === 0) throw new RetriableError('The offsets were not committed')
        unread = rest
      } catch (error) {
        if (error.name !== 'RetriableError') throw error
        applier = open()
      }
    }
    return Object.fromEntries([...state.rows].map(([key, { columns }]) => [key, Object.fromEntries(columns)]))
  }
  try {
    for (const from of [0, random(log.length)]) {
      const found = JSON.stringify(await deliver(from))
      if (found !== JSON.stringify(expected)) return `wrong from ${from}: ${found}, and not ${JSON.stringify(expected)}`
    }
    return 'equal'
  } catch (error) {
    return error.name === 'FatalError' && /transaction\.topic/.test(error.hint) ? 'stopped' : error.stack
  }
}

const SEEDS = Number(process.env.SEEDS ?? 150)
const cases = [
  ['one partition', { layouts: [1, 1] }, ['equal']],
  ['one partition, from a source that is replaced', { layouts: [1, 1], isReplaced: true }, ['equal']],
  ["added partitions, in the source's order", { layouts: [1, 2, 3], isSequenced: true, isReplaced: true }, ['equal']],
  ['added partitions, as they are written', { layouts: [1, 2, 3] }, ['equal']],
  ['three partitions that lag', { layouts: [3, 3], lag: 3 }, ['equal', 'stopped']],
  ['added partitions that lag far', { layouts: [2, 3, 4], lag: 12 }, ['equal', 'stopped']],
  ['added partitions that lag', { layouts: [1, 2, 3], lag: 3 }, ['equal', 'stopped']],
]

for (const [name, options, outcomes] of cases) {
  t.test(`${name}: every history ends ${outcomes.join(' or ')}`, async (t) => {
    const results = []
    for (let seed = 1; seed <= SEEDS; seed++) results.push([seed, await play(seed, options)])
    const others = results.filter(([, result]) => !outcomes.includes(result))
    t.same(others.slice(0, 3), [], `${others.length} others`)
    const equal = results.filter(([, result]) => result === 'equal').length
    t.ok(equal > SEEDS / 4, `${equal} of ${SEEDS} end equal`)
  })
}

t.test('columns that leave the earlier rows equal are no stop, through replays and in slow partitions', async (t) => {
  const { store, notebook } = target(() => 0, 'enforced')
  const context = { transactionFormat: null, rawConfig: {}, count() {} }
  const origins = [0, 1, 2].map((partition) => ({ topic: 'orders', partition }))
  const put = (position, columns, partition = 0, action = 'put') => ({
    target: { step: { place: 'orders', table, action, columns: JSON.stringify(columns) } },
    key: `${position} ${position} ${position}`,
    row: { title: 'x' },
    origin: origins[partition],
    offset: BigInt(position),
  })
  const apply = async (...records) => {
    const applier = new ChangeApplier({ config, context, notebook, placeHint: '' })
    await applier.apply([records], store)
    await applier.commit(store)
  }
  const [id, tier, note] = [
    ['id', true],
    ['tier', true],
    ['note', false],
  ]
  const history = [put(10, [id, tier]), put(20, [id]), put(30, [id, note])]
  await t.resolves(apply(...history), 'a column is dropped, and one with no default is added')
  await t.resolves(apply(...history), 'a replay')
  await t.resolves(apply(put(5, [id, tier], 1)), 'an earlier row from another partition')
  await t.rejects(apply(put(40, [id, note, tier], 2)), /has the new column tier/, "a partition's first row")
  await t.resolves(apply(put(50, [id, note, tier], 0, 'snapshot'), put(60, [id, note, tier])), 'after a snapshot')
})
