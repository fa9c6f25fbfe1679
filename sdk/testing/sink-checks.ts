import { randomBytes } from 'node:crypto'
import { badRecordChecks } from './checks/bad-records.ts'
import type { Check } from './checks/check.ts'
import { deliveryChecks } from './checks/delivery.ts'
import { faultChecks } from './checks/faults.ts'
import { ownershipChecks } from './checks/ownership.ts'
import type { CheckId, SinkDriver } from './driver.ts'
import { Network } from './network.ts'
import { Trial } from './trial.ts'

export interface SinkCheck<Id = CheckId> {
  readonly id: Id
  /** A title for the test. */
  readonly name: string
  /** Rejects with an error that says which promise the sink broke. */
  readonly run: () => Promise<void>
}

async function runCheck(driver: SinkDriver, check: Check): Promise<void> {
  const topic = `acceptance_${randomBytes(6).toString('hex')}`
  const network = new Network()
  try {
    const target = await driver.createTarget({ topic, relay: (server) => network.relay(server) })
    const trial = new Trial(driver, target, network, topic)
    try {
      await check.run(trial)
    } finally {
      await trial.close()
      network.goDown()
      await target.close?.()
    }
  } finally {
    await network.close()
  }
}

/**
 * The checks that a sink must pass, each on a target of its own. Hand them to any test runner:
 *
 * ```ts
 * for (const check of sinkChecks(driver)) test(check.name, check.run)
 * ```
 */
export function sinkChecks(driver: SinkDriver): SinkCheck[] {
  const ownership = driver.guarantee === 'exactly-once' ? ownershipChecks : []
  return [...deliveryChecks, ...badRecordChecks, ...faultChecks, ...ownership]
    .filter(({ id }) => !driver.except?.includes(id))
    .map((check) => ({
      id: check.id,
      name: `${check.id}: ${driver.sink.name} ${check.promise}`,
      run: () => runCheck(driver, check),
    }))
}
