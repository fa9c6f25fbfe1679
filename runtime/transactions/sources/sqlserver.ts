// An id is the commit's LSN. One connector can capture several databases, each with a log of its own, and only the
// names of its tables say which database an END is from.
import type { Struct } from '../../../sdk/index.ts'
import { located, NO_POSITION, textOf, type Source } from './source.ts'

const LSN = /^[\da-f]{8}:[\da-f]{8}:[\da-f]{4}$/i

const numberOf = (lsn: string): bigint | undefined =>
  LSN.test(lsn) ? BigInt(`0x${lsn.replaceAll(':', '')}`) : undefined

export const databaseIn = (name: string): string => name.split('.', 1)[0] ?? ''

const tableOf = ({ db, schema, table }: Struct): string => `${textOf(db)}.${textOf(schema)}.${textOf(table)}`

export const sqlServer: Source = {
  parseId(id) {
    const commit = numberOf(id)
    return commit === undefined ? undefined : located(sqlServer, id, '', commit)
  },

  locateRow: ({ id, commit }, origin) =>
    located(sqlServer, id, databaseIn(textOf(origin.db)), commit, NO_POSITION, numberOf(textOf(origin.change_lsn))),

  locateEnd: ({ id, commit }, [table]) =>
    located(sqlServer, id, databaseIn(table ?? ''), table === undefined ? NO_POSITION : commit),

  locateEvent(origin) {
    const commit = numberOf(textOf(origin.commit_lsn) || textOf(origin.change_lsn))
    return commit === undefined ? undefined : { stream: databaseIn(textOf(origin.db)), commit }
  },

  tableOf,
  // The offset that is stored with BEGIN has the first row's position, but no count for it.
  renumbersSilently: true,
}
