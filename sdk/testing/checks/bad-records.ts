import { fail } from 'node:assert'
import { NotTolerated, type Trial } from '../trial.ts'
import type { Check } from './check.ts'

export const badRecordChecks: readonly Check[] = [
  {
    id: 'bad-record',
    promise: 'rejects a bad record in mid-batch, and writes the others',
    async run(trial: Trial): Promise<void> {
      trial.produce(trial.rows(21), 12)
      await trial.deliver()
      await trial.verify('After a bad record')
      if (trial.driver.guarantee !== 'exactly-once') return

      await trial.giveUp()
      trial.produceTransaction(trial.rows(3))
      trial.produceTransaction(trial.rows(12), 9)
      trial.produceTransaction(trial.rows(3))
      await trial.deliver()
      await trial.verify('After a bad record, which takes its whole transaction with it')
    },
  },
  {
    id: 'no-tolerance',
    promise: 'stops at a bad record when the connector tolerates no errors',
    async run(trial: Trial): Promise<void> {
      trial.produce(trial.rows(9), 4)
      trial.toleratesErrors = false
      const hasStopped = await trial.deliver().then(
        () => false,
        (error: unknown) => {
          if (error instanceof NotTolerated) return true
          throw error
        },
      )
      if (!hasStopped) fail('write() resolved past a bad record. Let the error of batch.reject() through.')

      await trial.giveUp()
      trial.toleratesErrors = true
      await trial.deliver()
      await trial.verify('After a restart that tolerates the bad record')
    },
  },
]
