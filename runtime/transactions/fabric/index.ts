import type { Format } from '../format.ts'
import { marking, type Mark } from './marking.ts'
import { FabricSequencer } from './sequencer.ts'

/** K2View Fabric's messages, each of which says which of how many in its transaction it is. */
export const fabric: Format<Mark> = {
  createMarking: () => marking,
  createSequencer: (options) => new FabricSequencer(options),
}
