import fc from 'fast-check'
import t from 'tap'
import { Filling } from '../../../runtime/task/consume/filling.ts'
import { planFlow } from '../../../runtime/task/consume/flow-control.ts'

const MIB = 1024 * 1024
const loadOf = (more = {}) => ({ rawBytes: 0, heldBytes: 0, yield: 0.125, drainedBytes: 1, isNeeded: false, ...more })

t.test('G6: a full budget stops every partition but those that the sequencer needs', async (t) => {
  const load = fc.record({
    rawBytes: fc.nat(400),
    heldBytes: fc.nat(900),
    yield: fc.constantFrom(0.05, 1, 20),
    drainedBytes: fc.nat(1000),
    isNeeded: fc.boolean(),
  })
  const property = fc.property(fc.array(load, { minLength: 1, maxLength: 6 }), (loads) => {
    const flow = planFlow(loads, 1000)
    const isFull = loads.reduce((sum, one) => sum + one.rawBytes + one.heldBytes, 0) >= 1000
    const needed = loads.filter(({ isNeeded }) => isNeeded)
    const neededGoOn = needed.every(
      (one) => flow.processes(one) && (flow.fetches(one) || needed.some((n) => n.rawBytes > 0)),
    )
    return neededGoOn && (!isFull || loads.every((one) => one.isNeeded || !flow.fetches(one)))
  })
  t.doesNotThrow(() => fc.assert(property, { seed: 7 }))
})

t.test('a partition that holds nothing goes on while there is room, however little it was drained', async (t) => {
  const quiet = loadOf({ drainedBytes: 0 })
  for (const others of [[], [loadOf({ heldBytes: MIB, drainedBytes: 1e9 })], [loadOf({ drainedBytes: 0 })]]) {
    const flow = planFlow([quiet, ...others], 64 * MIB)
    t.ok(flow.fetches(quiet) && flow.processes(quiet) && flow.fetchBytes(quiet) < Infinity)
  }
})

t.test('G6: one fetch of every partition fits in half the room, for any number of them', async (t) => {
  for (const count of [1, 9, 500]) {
    const loads = Array.from({ length: count }, (_, at) => loadOf({ drainedBytes: at === 0 ? count : 1 }))
    const flow = planFlow(loads, 64 * MIB)
    t.ok(loads.reduce((sum, load) => sum + flow.fetchBytes(load) * load.yield, 0) <= flow.batchBytes, `${count}`)
  }
})

t.test('a partition that is drained faster may hold more, and is fetched in larger steps', async (t) => {
  const busy = loadOf({ heldBytes: 2 * MIB, drainedBytes: 50 })
  const ahead = loadOf({ heldBytes: 2 * MIB })
  const flow = planFlow([busy, ahead, ...Array.from({ length: 498 }, () => loadOf({ heldBytes: 1000 }))], 64 * MIB)
  t.strictSame([flow.fetches(busy), flow.fetches(ahead), flow.processes(ahead)], [true, false, false])
  t.ok(flow.fetchBytes(busy) > 40 * flow.fetchBytes(ahead))
})

t.test('a batch waits to fill only under a backlog, and not for long', async (t) => {
  const filling = new Filling(9)
  const backlog = { isRushing: true, deliveredBytes: 100, batchBytes: 50, heldBytes: 50, readyBytes: 0 }
  t.equal(filling.until({ ...backlog, deliveredBytes: 1 }, 1000), undefined, 'the first batch goes at once')
  filling.restart(backlog, 1000)
  t.equal(filling.until({ ...backlog, deliveredBytes: 149 }, 1499), 1500)
  t.equal(filling.until({ ...backlog, deliveredBytes: 150 }, 1001), undefined, 'it is full')
  t.equal(filling.until({ ...backlog, deliveredBytes: 120, heldBytes: 70 }, 1001), undefined, 'the memory is crowded')
  t.equal(filling.until({ ...backlog, readyBytes: 45 }, 1001), undefined, 'enough was left over from the last')
  t.equal(filling.until({ ...backlog, isRushing: false }, 1001), undefined, 'the task keeps up')
  t.equal(filling.until(backlog, 1500), undefined, 'its time is up')
  t.equal(filling.until(backlog, 999), undefined, 'the clock was set back')

  const wide = new Filling(5000)
  wide.restart(backlog, 1000)
  t.equal(wide.until(backlog, 1500), 3000, 'many partitions wait longer, up to a limit')
})
