import { availableParallelism, tmpdir } from 'node:os'
import { defineConfig, int, long, string, type ConfigOf, type RawConfig } from '../../sdk/index.ts'
import type { PluginRegistry } from '../plugins/registry.ts'

/** What connectors inherit from their worker. */
export interface Environment {
  readonly plugins: PluginRegistry
  /** The worker's properties, with placeholders resolved. */
  readonly properties: RawConfig
  /** Is told the secrets of each config that is parsed, and takes them out of text. */
  readonly secrets?: { add(secret: string): void; hide(text: string): string }
}

const MEBIBYTE = 1024 * 1024

/** The worker's keys for what its tasks share. */
export const resourceConfig = defineConfig({
  'pipeline.threads': int({
    doc: "Threads that convert, transform and encode records. By default one for each core but the main thread's, up to 16.",
    default: null,
    min: 1,
    max: 256,
  }),
  'pipeline.timeout.ms': long({
    doc: 'How long a thread may spend on one chunk of records, about a megabyte, before its task fails.',
    default: 30_000,
    min: 1000,
  }),
  'pipeline.thread.memory.mb': int({
    doc: 'The heap of each thread. A plugin that needs more fails its task.',
    default: 1024,
    min: 64,
  }),
  'buffer.memory.bytes': long({
    doc: 'Memory for records that are fetched and not yet written, shared by all tasks of the worker.',
    default: 64 * MEBIBYTE,
    min: MEBIBYTE,
  }),
  'spill.dir': string({
    doc: 'Where held records go when they outgrow the buffers. By default the temporary folder of the system.',
    default: null,
  }),
  'spill.max.bytes': long({
    doc: 'The most that the worker spills. Reaching it, or a full disk, is an outage.',
    default: 20 * 1024 * MEBIBYTE,
    min: 0,
  }),
})

type ResourceConfig = ConfigOf<typeof resourceConfig>

export type Resources = { readonly [Key in keyof ResourceConfig]: NonNullable<ResourceConfig[Key]> }

export function readResources(properties: RawConfig): Resources {
  const config = resourceConfig.parse(properties)
  return {
    ...config,
    'pipeline.threads': config['pipeline.threads'] ?? Math.min(Math.max(1, availableParallelism() - 1), 16),
    'spill.dir': config['spill.dir'] ?? tmpdir(),
  }
}
