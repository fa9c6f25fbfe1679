// An id is the commit's LSN. One connector can capture several databases, each with a log of its own, and only the
// names of its tables say which database an END is from.
import { fieldsNamed, type Slot } from '../../../sdk/index.ts'
import { located, NO_POSITION, type Source } from './source.ts'

const LSN = /^[\da-f]{8}:[\da-f]{8}:[\da-f]{4}$/i

const numberOf = (lsn: string): bigint | undefined =>
  LSN.test(lsn) ? BigInt(`0x${lsn.replaceAll(':', '')}`) : undefined

export const databaseIn = (name: string): string => name.split('.', 1)[0] ?? ''

const fieldsOf = fieldsNamed('db', 'schema', 'table', 'change_lsn', 'commit_lsn')

function tableOf(origin: Slot): string {
  const { db, schema, table } = fieldsOf(origin)
  return `${db.text()}.${schema.text()}.${table.text()}`
}

export const sqlServer: Source = {
  parseId(id) {
    const commit = numberOf(id)
    return commit === undefined ? undefined : located(sqlServer, id, '', commit)
  },

  locateRow({ id, commit }, origin) {
    const { db, change_lsn: change } = fieldsOf(origin)
    return located(sqlServer, id, databaseIn(db.text()), commit, NO_POSITION, numberOf(change.text()))
  },

  locateEnd: ({ id, commit }, [table]) =>
    located(sqlServer, id, databaseIn(table ?? ''), table === undefined ? NO_POSITION : commit),

  locateEvent(origin) {
    const { db, change_lsn: change, commit_lsn: committed } = fieldsOf(origin)
    const commit = numberOf(committed.text() || change.text())
    return commit === undefined ? undefined : { stream: databaseIn(db.text()), commit }
  },

  tableOf,
  // The offset that is stored with BEGIN has the first row's position, but no count for it.
  renumbersSilently: true,
}
