import { BuiltSlots, keptColumns, unavailableSlotTest, Wire, writeReadableJson } from '../../../sdk/index.ts'
import type { Output, SinkRecord, Slot, Struct } from '../../../sdk/index.ts'
import { aroundCreated, aroundIndexed, aroundUpserted, type Address, type Version } from '../actions.ts'
import type { Options } from '../options.ts'
import type { DocumentTarget } from '../target.ts'
import { built, picked, without, type Row, type RowSlot } from './fields.ts'
import { hasReserved, withoutReserved } from './reserved.ts'
import { TIMESTAMP, timestampOf } from './stream-source.ts'

const COMMA = 0x2c

/** A row under the names that its document has. */
export interface Document extends RowSlot {
  /** The columns for which the source sent a placeholder. */
  readonly kept: readonly string[]
}

/** Where and how a document is written. */
export interface Write {
  readonly target: DocumentTarget
  readonly key: string
  readonly address: Address
  readonly version: Version
}

/** Writes rows from their slots as the lines of a bulk request. A row is built only if it loses or renames a column. */
export class DocumentWriter {
  readonly #options: Options
  readonly #keptColumns: (row: Struct) => string[]
  readonly #isUnavailable: (slot: Slot) => boolean
  readonly #slots = new BuiltSlots()

  constructor(options: Options) {
    this.#options = options
    this.#keptColumns = keptColumns(options.changes)
    this.#isUnavailable = unavailableSlotTest(options.changes['unavailable.value.placeholder'])
  }

  /** The slot is one for all rows, so it holds this one until the next call. */
  slotted({ fields, schema }: Row): RowSlot {
    return { slot: this.#slots.of(null, fields), schema }
  }

  documentOf(row: RowSlot, id: string): Document {
    const { slot, schema } = hasReserved(row) ? this.slotted(withoutReserved(built(row), id)) : row
    const mayKeep = slot.wire !== Wire.struct || slot.members.some(this.#isUnavailable)
    return { slot, schema, kept: mayKeep ? this.#keptColumns(slot.value() as Struct) : [] }
  }

  write(
    document: Document,
    { target, key, address, version }: Write,
    record: Pick<SinkRecord, 'timestamp'>,
    output: Output<DocumentTarget>,
  ): void {
    const { isDataStream, method } = this.#options
    const around = isDataStream ? aroundCreated : method === 'upsert' ? aroundUpserted : aroundIndexed
    const [before, after] = around(address, version)
    const start = output.at
    output.text(before)
    if (isDataStream) this.#stamped(document, record, output)
    else this.#source(document, document.kept, output)
    output.text(after)
    output.addUnder(target, key, start)
  }

  #source(row: RowSlot, omitted: readonly string[], output: Output): void {
    const { slot, schema } = omitted.length === 0 ? row : this.slotted(without(built(row), omitted))
    writeReadableJson(slot, schema, output)
  }

  #stamped(document: Document, record: Pick<SinkRecord, 'timestamp'>, output: Output): void {
    const { timestampFields } = this.#options.dataStreams
    const { fields, schema } = picked(document, timestampFields)
    output.text(`{"${TIMESTAMP}":${timestampOf(fields, schema, timestampFields, record)}`)
    const start = output.at
    const { slot, kept } = document
    this.#source(document, slot.field(TIMESTAMP).isAbsent ? kept : [...kept, TIMESTAMP], output)
    // The row's own members go on from the timestamp.
    if (output.at - start > '{}'.length) output.bytes[start] = COMMA
    else output.bytes.copyWithin(start, start + 1, output.at--)
  }
}
