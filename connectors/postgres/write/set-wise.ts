// The usual way to write a batch: changes are folded by key and applied many to a statement, as far as the catalog
// shows that nothing but an error can come of their new order.
import type { Transaction } from '../database/transaction.ts'
import { ChangeSet } from './change-set.ts'
import type { Guesses } from './guesses.ts'
import { setStatements } from './set-statements.ts'
import { Snapshot } from './snapshot.ts'
import { needsParents, stepStatements, type Step } from './steps.ts'

export async function applySetWise(
  chunks: AsyncIterable<readonly Step[]>,
  transaction: Transaction,
  guesses: Guesses,
): Promise<void> {
  const changes = new ChangeSet()
  const snapshot = new Snapshot()
  const applyChanges = (): void => {
    if (!changes.isEmpty) transaction.add(setStatements(changes.take(), guesses))
  }
  const applyAll = (): void => {
    applyChanges()
    if (!snapshot.isEmpty) transaction.add(snapshot.take(guesses))
  }

  let role: Step['binding']['role']
  let source: Step['record']['transaction'] = null
  for await (const steps of chunks) {
    for (const step of steps) {
      // Within a source transaction, a row may need one that comes after it.
      if (changes.isAmple && (source === null || step.record.transaction !== source)) {
        applyChanges()
        await transaction.sendAhead()
      }
      source = step.record.transaction
      if (step.binding.role && step.binding.role !== role) {
        if (role) applyAll()
        transaction.add([(role = step.binding.role)])
      }
      if (needsParents(step)) {
        transaction.add(snapshot.add(step))
      } else if (step.from || step.binding.isOrdered) {
        applyAll()
        transaction.add(stepStatements(step))
      } else {
        if (!snapshot.isEmpty && step.binding.target.action !== 'read') applyAll()
        if (changes.isFull || !changes.add(step)) {
          applyChanges()
          changes.add(step)
        }
      }
      if (transaction.isFull) await transaction.sendAhead()
    }
  }
  applyAll()
}
