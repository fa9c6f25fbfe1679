/** What one partition has in memory. */
export interface PartitionLoad {
  /** Fetched, and not yet through the threads. */
  readonly rawBytes: number
  /** Through the threads, and not yet written. */
  readonly heldBytes: number
  /** Nothing can be written until more of it is read. */
  readonly isNeeded: boolean
}

export interface Flow {
  fetches(load: PartitionLoad): boolean
  processes(load: PartitionLoad): boolean
  /** How far held records must be spilled, if they must. */
  readonly spillDownTo: number | undefined
  /** Half of the room for held records, so that the next batch fills while one is written. */
  readonly batchBytes: number
  /** Half of the room for fetched bytes, so that the next runs arrive while the threads work. */
  readonly workingBytes: number
}

/** Decides which partitions go on, so that memory follows the allowance (G6) and a needed partition never starves. */
export function planFlow(loads: readonly PartitionLoad[], allowance: number): Flow {
  const rawLimit = allowance / 3
  const heldLimit = allowance - rawLimit
  let raw = 0
  let neededRaw = 0
  let held = 0
  let holders = 0
  let isStuck = false
  for (const load of loads) {
    raw += load.rawBytes
    held += load.heldBytes
    if (load.heldBytes > 0) holders++
    if (load.isNeeded) neededRaw += load.rawBytes
    isStuck ||= load.isNeeded
  }
  // A partition that runs ahead is stopped at its share, which leaves room to prefetch those that lag.
  const hasRoom = (load: PartitionLoad): boolean => held < heldLimit && load.heldBytes * holders < heldLimit
  // Needed partitions are fetched beyond the limit. What that leaves behind goes on to the disk.
  const overflows = isStuck && raw > 2 * rawLimit
  return {
    fetches: (load) => (load.isNeeded && neededRaw < rawLimit / 2) || (raw < rawLimit && hasRoom(load)),
    processes: (load) => load.isNeeded || overflows || hasRoom(load),
    spillDownTo: isStuck && held > heldLimit * 1.25 ? heldLimit * 0.6 : undefined,
    batchBytes: heldLimit / 2,
    workingBytes: rawLimit / 2,
  }
}
