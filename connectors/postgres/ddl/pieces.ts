// Cuts a mirror's batch where instructions stand among its rows.
import type { Batch, EncodedRecord } from '../../../sdk/index.ts'
import type { Item } from '../target.ts'
import type { InstructionTarget } from './instructions.ts'

export type Rows = Pick<Batch<Item>, 'chunks'>
export type Instruction = EncodedRecord<InstructionTarget>

const isInstruction = (record: Item): record is Instruction => record.target.action === 'instruction'

/** Skips the first `start` records of the batch. */
async function* chunksFrom(batch: Rows, start: number, size?: number): AsyncGenerator<readonly Item[]> {
  let passed = 0
  for await (const records of batch.chunks(size)) {
    if (passed + records.length > start) yield passed >= start ? records : records.slice(start - passed)
    passed += records.length
  }
}

/** The rows from a place in the batch up to the next instruction. Walking them finds out where that is. */
export class Piece implements Rows {
  /** How many records it has, and whether an instruction follows. Both hold after a walk to its end. */
  length = 0
  isLast = true
  readonly #batch: Rows
  readonly #start: number

  constructor(batch: Rows, start: number) {
    this.#batch = batch
    this.#start = start
  }

  async *chunks(size?: number): AsyncGenerator<readonly Item[]> {
    let length = 0
    for await (const records of chunksFrom(this.#batch, this.#start, size)) {
      const end = records.findIndex(isInstruction)
      length += end < 0 ? records.length : end
      if (end !== 0) yield end < 0 ? records : records.slice(0, end)
      this.isLast = end < 0
      if (!this.isLast) break
    }
    this.length = length
  }
}

/** Rows of a refill are large. */
const INSTRUCTIONS_AT_ONCE = 50

/** The records from a place in the batch on, with `null` for each row. */
export async function* instructionsFrom(batch: Rows, start: number): AsyncGenerator<Instruction | null> {
  for await (const records of chunksFrom(batch, start, INSTRUCTIONS_AT_ONCE)) {
    for (const record of records) yield isInstruction(record) ? record : null
  }
}
