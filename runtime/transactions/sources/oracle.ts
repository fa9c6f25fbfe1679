// An id says nothing of the log, so only rows have a position: the commit SCN, which is ordered for each redo thread
// and which several transactions can share. Any id that no other source spells is read here.
import { fieldsNamed, perText, type Slot } from '../../../sdk/index.ts'
import { locateOpaque } from './opaque.ts'
import { isOlder, located, NO_POSITION, wholeNumberIn, type Risk, type Source } from './source.ts'

const MAX_ID_LENGTH = 200

/** Up to 2.4 only a transaction's last row has its commit SCN. From 2.5 a restart skips the rest of a transaction. */
export const OLD_ORACLE: Risk = {
  name: 'oracle-before-3.2.3',
  problem:
    "Before 3.2.3, Debezium's Oracle connector loses or repeats rows unnoticed when it restarts in a transaction",
  cure: 'Upgrade Debezium to 3.2.3 or later',
}

const isOld = perText((version) => isOlder(version, [3, 2, 3]))
const fieldsOf = fieldsNamed('redo_thread', 'commit_scn', 'scn', 'connector', 'version')
const threadOf = (origin: Slot): string => String(wholeNumberIn(fieldsOf(origin).redo_thread) ?? '')

export const oracle: Source = {
  parseId: (id) => (id !== '' && id.length <= MAX_ID_LENGTH ? located(oracle, id, '', NO_POSITION) : undefined),

  locateRow({ id }, origin) {
    const commit = wholeNumberIn(fieldsOf(origin).commit_scn)
    if (commit === undefined) return locateOpaque(id, origin)
    return located(oracle, id, threadOf(origin), commit, NO_POSITION, wholeNumberIn(fieldsOf(origin).scn))
  },

  locateEvent(origin) {
    const { commit_scn: committed, scn } = fieldsOf(origin)
    const commit = wholeNumberIn(committed.isNull ? scn : committed)
    return commit === undefined ? undefined : { stream: threadOf(origin), commit }
  },

  // Rows and topics go without the database.
  countedAs: (collection) => collection.split('.').slice(-2).join('.'),
  hasEqualRows: () => true,
  riskOf(origin) {
    const { connector, version } = fieldsOf(origin)
    return connector.text() === 'oracle' && isOld(version.text()) ? OLD_ORACLE : undefined
  },
  hasTies: true,
  // The offset that is stored with BEGIN has the first row's position, but no count for it.
  renumbersSilently: true,
}
