import type { Database, ModelChange, Random, Resumption } from './model-source.ts'

export const TABLES = ['a', 'b', 'keyless']

export interface Features {
  keyChanges?: boolean
  messages?: boolean
  equalRows?: boolean
}

/** The changes of one transaction, of the kinds that the database can make. */
export function randomChanges(random: Random, database: Database, has: Features, tables = TABLES) {
  const changes: ModelChange[] = []
  const isEmpty = random.chance(0.1) && database !== 'oracle' && database !== 'sqlserver'
  for (let left = isEmpty ? 0 : 1 + random.below(random.chance(0.15) ? 25 : 4); left > 0; left--) {
    const table = random.pick(tables)
    const key = () => (table === 'keyless' ? null : random.below(50))
    if (has.keyChanges && table !== 'keyless' && random.chance(0.15)) {
      changes.push({ table, key: key(), half: 'leaves' }, { table, key: key(), half: 'takes' })
    } else if (has.messages && random.chance(0.1)) {
      changes.push({ table: 'message', key: null, op: 'm' })
    } else if (database === 'postgres' && random.chance(0.1)) {
      const areEqual = has.equalRows && table === 'keyless' && random.chance(0.5)
      const copy = Array.from({ length: 6 }, (_, index) => index > 0)
      changes.push(...copy.map((sharesPlace) => ({ table, key: key(), sharesPlace, isTwin: areEqual && sharesPlace })))
    } else {
      changes.push({ table, key: key(), op: random.pick(['c', 'u', 'd'] as const) })
    }
  }
  return changes
}

export function resumptionsOf(database: Database): Resumption[] {
  if (database === 'postgres') return ['continues', 'renumbers', 'slot-behind']
  return database === 'oracle' || database === 'sqlserver' ? ['continues'] : ['continues', 'renumbers']
}
