import { FatalError, type TopicPartition } from '../../../../sdk/index.ts'
import type { Position } from '../../contract.ts'

/** Every record before `through` is applied, except those of the transactions that begin at the `held` offsets. */
export interface Progress {
  readonly through: bigint
  readonly held: readonly bigint[]
}

interface Memory {
  /** The version of this form. */
  readonly fabric: 1
  /** From the offset to resume at, which is the first held one, to each further one, and last to `through`. */
  readonly steps: readonly number[]
}

export function toPosition(origin: TopicPartition, { through, held }: Progress): Position {
  const [resumeOffset = through, ...later] = [...new Set(held), through].sort((one, other) => Number(one - other))
  if (later.length === 0) return { origin, resumeOffset }
  const steps = later.map((offset, index) => Number(offset - (later[index - 1] ?? resumeOffset)))
  return { origin, resumeOffset, memory: { fabric: 1, steps } satisfies Memory }
}

export function fromPosition({ origin, resumeOffset, memory }: Position): Progress {
  if (memory === undefined || memory === null) return { through: resumeOffset, held: [] }
  if ((memory as Partial<Memory>).fabric !== 1) {
    throw new FatalError(`The stored position of ${origin.topic}:${origin.partition} is not one of Fabric's format`, {
      hint: 'Restore transaction.format, or stop the connector and set its offsets.',
    })
  }
  const held: bigint[] = []
  let through = resumeOffset
  for (const step of (memory as Memory).steps) {
    held.push(through)
    through += BigInt(step)
  }
  return { through, held }
}
