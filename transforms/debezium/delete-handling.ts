// What Debezium's flattening transforms make of a delete and of its tombstone, by the keys of every release.
import { boolean, oneOf, type ConfigOf } from '../../sdk/index.ts'

export interface DeleteHandling {
  /** `null` is a null value that keeps the row's schema, and `tombstone` is one with no schema. */
  readonly deletes: 'drop' | 'null' | 'tombstone' | 'rewrite'
  readonly keepsTombstones: boolean
}

const MODES = {
  tombstone: { deletes: 'null', keepsTombstones: false },
  drop: { deletes: 'drop', keepsTombstones: false },
  rewrite: { deletes: 'rewrite', keepsTombstones: false },
  'rewrite-with-tombstone': { deletes: 'rewrite', keepsTombstones: true },
  'delete-to-tombstone': { deletes: 'tombstone', keepsTombstones: false },
} as const satisfies Record<string, DeleteHandling>

const OLDER = 'A key of older releases, which counts unless delete.tombstone.handling.mode is set.'

export const deleteSettings = {
  'delete.tombstone.handling.mode': oneOf(Object.keys(MODES) as (keyof typeof MODES)[], {
    doc:
      'What a delete becomes: a null value, nothing, or the old row with __deleted set. Only rewrite-with-tombstone ' +
      "keeps the source's own tombstones. With none of these four keys it is tombstone.",
    default: null,
  }),
  'delete.handling.mode': oneOf(['drop', 'none', 'rewrite'], {
    doc: `${OLDER} A delete is dropped, becomes a null value, or is rewritten.`,
    default: null,
  }),
  'drop.tombstones': boolean({
    doc: `${OLDER} Whether the source's tombstones are dropped. Set alone, it says the same of deletes.`,
    default: null,
  }),
  'drop.deletes': boolean({ doc: `${OLDER} Whether delete.handling.mode is drop or none.`, default: null }),
}

/** @param isOlderClass Whether the class comes from a release that dropped deletes unless it was told otherwise. */
export function deleteHandling(config: ConfigOf<typeof deleteSettings>, isOlderClass: boolean): DeleteHandling {
  const { 'delete.tombstone.handling.mode': mode, 'drop.tombstones': dropsTombstones, 'drop.deletes': drops } = config
  if (mode !== null) return MODES[mode]
  const older = drops === null ? config['delete.handling.mode'] : drops ? 'drop' : 'none'
  const keepsTombstones = dropsTombstones === false
  if (older !== null) return { deletes: older === 'none' ? 'null' : older, keepsTombstones }
  // Older releases left the work to the tombstone. But that belongs to no transaction, and a source may send none.
  if (keepsTombstones) return { deletes: 'null', keepsTombstones }
  return dropsTombstones || isOlderClass ? MODES.drop : MODES.tombstone
}
