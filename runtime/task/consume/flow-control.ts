/** What one partition has in memory. */
export interface PartitionLoad {
  /** Fetched, and not yet through the threads. */
  readonly rawBytes: number
  /** Through the threads, and not yet written. */
  readonly heldBytes: number
  /** What each fetched byte of it comes to after the threads. */
  readonly yield: number
  /** How much of it has lately been written. Only its size beside the others' counts. */
  readonly drainedBytes: number
  /** Nothing can be written until more of it is read. */
  readonly isNeeded: boolean
}

export interface Flow {
  fetches(load: PartitionLoad): boolean
  /** How much to fetch of it at a time. */
  fetchBytes(load: PartitionLoad): number
  processes(load: PartitionLoad): boolean
  /** How far held records must be spilled, if they must. */
  readonly spillDownTo: number | undefined
  /** Half of the room for held records, so that the next batch fills while one is written. */
  readonly batchBytes: number
  /** Half of the room for fetched bytes, so that the next chunks arrive while the threads work. */
  readonly workingBytes: number
}

/** Of the room for held records, this part is shared equally, and the rest as the partitions are drained. */
const EQUAL_PART = 0.2
/** One fetch fills this part of a partition's share. */
const FETCH_PART = 0.25
/** Two of the batches that Java's producer makes by default. A larger batch is still fetched, by itself. */
const SMALLEST_FETCH_BYTES = 32 * 1024

/**
 * Decides which partitions go on, so that memory follows the allowance (G6) and a needed partition never starves.
 *
 * Merging can release only as far as the partition that lags most. So each has a share of the memory by its rate, and is
 * fetched in small steps that end within that share: the memory is then full only when all have come about equally far.
 */
export function planFlow(loads: readonly PartitionLoad[], allowance: number): Flow {
  const rawLimit = allowance / 3
  const heldLimit = allowance - rawLimit
  let raw = 0
  let neededRaw = 0
  let held = 0
  let active = 0
  let activeDrained = 0
  let drained = 0
  let isStuck = false
  for (const load of loads) {
    raw += load.rawBytes
    held += load.heldBytes
    drained += load.drainedBytes
    if (load.heldBytes + load.rawBytes > 0) {
      active++
      activeDrained += load.drainedBytes
    }
    if (load.isNeeded) neededRaw += load.rawBytes
    isStuck ||= load.isNeeded
  }
  const shareOf = ({ drainedBytes }: PartitionLoad): number =>
    heldLimit *
    (activeDrained > 0 ? EQUAL_PART / active + ((1 - EQUAL_PART) * drainedBytes) / activeDrained : 1 / active)
  const hasRoom = (load: PartitionLoad): boolean => held < heldLimit && load.heldBytes < shareOf(load)
  const hasRoomForFetch = (load: PartitionLoad): boolean =>
    held < heldLimit && load.heldBytes + load.rawBytes * load.yield < (1 - FETCH_PART / 2) * shareOf(load)
  // Needed partitions are fetched beyond the limit. What that leaves behind goes on to the disk.
  const overflows = isStuck && raw > 2 * rawLimit
  return {
    fetches: (load) => (load.isNeeded && neededRaw < rawLimit / 2) || (raw < rawLimit && hasRoomForFetch(load)),
    fetchBytes(load) {
      // This share is among all partitions, as those that hold nothing now may all be fetched at once.
      const part = Math.max(1 / loads.length, drained > 0 ? load.drainedBytes / drained : 0)
      return Math.ceil(Math.max(SMALLEST_FETCH_BYTES, (FETCH_PART * part * heldLimit) / load.yield))
    },
    processes: (load) => load.isNeeded || overflows || hasRoom(load),
    spillDownTo: isStuck && held > heldLimit * 1.25 ? heldLimit * 0.6 : undefined,
    batchBytes: heldLimit / 2,
    workingBytes: rawLimit / 2,
  }
}
