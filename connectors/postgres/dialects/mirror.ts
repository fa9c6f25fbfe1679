// The settings of a sink whose source `penstock setup` has prepared.
import { defineConfig, long, string, type ConfigOf, type ConfigProblem, type RawConfig } from '../../../sdk/index.ts'
import { MIRROR_NAME_FORMAT } from '../ddl/naming.ts'
import type { Options } from '../options.ts'
import { broken, urlProblem } from './shared.ts'

export const mirrorSettings = {
  'mirror.prefix': string({
    default: null,
    doc:
      "The topic prefix that `penstock setup` was given. The sink then follows the source's schema changes as its event " +
      'triggers describe them, and `auto.create` and `auto.evolve` do not apply.',
  }),
  'verify.source.url': string({
    default: null,
    doc: "The source of a mirror, in the form of `connection.url`. The connector then compares its tables with the source's, in turn.",
    check: urlProblem,
  }),
  'verify.interval.ms': long({
    default: 3_600_000,
    min: 100,
    importance: 'LOW',
    doc: 'How long after a table was compared it is due again.',
  }),
  'verify.bytes.per.second': long({
    default: 8_388_608,
    min: 8192,
    importance: 'LOW',
    doc: 'How fast a comparison reads a table, on each side.',
  }),
}

type MirrorConfig = ConfigOf<ReturnType<typeof defineConfig<typeof mirrorSettings>>> & {
  readonly 'table.name.format': string | null
}

/** Each would leave the copy's tables unlike those that the source describes. */
const UNFIT_KEYS = /^(field\.(in|ex)clude\.list|fields\.whitelist|primary\.key\.fields|pk\.fields|outbox\.sql\..*)$/

export function mirrorProblems(config: MirrorConfig, raw: RawConfig): ConfigProblem[] {
  if (config['mirror.prefix'] === null) {
    const message = 'verify.source.url needs mirror.prefix. Make the pipeline with penstock setup.'
    return broken([[config['verify.source.url'] !== null, 'verify.source.url', message]])
  }
  const format = config['table.name.format'] ?? MIRROR_NAME_FORMAT
  const isFit = format.includes('${source.table}') && !format.includes('${topic}')
  return broken([
    [!raw['transaction.topic']?.trim(), 'mirror.prefix', 'mirror.prefix needs transaction.topic.'],
    [!isFit, 'table.name.format', 'With mirror.prefix, table.name.format must use ${source.table}, and not ${topic}.'],
    ...Object.entries(raw).map(
      ([key, value]) =>
        [UNFIT_KEYS.test(key) && value.trim() !== '', key, `${key} cannot be used with mirror.prefix.`] as const,
    ),
  ])
}

/** A mirror's tables change only as the source says, so nothing is inferred from rows. */
export function mirrorOptions(config: MirrorConfig): Partial<Options> {
  const [prefix, url] = [config['mirror.prefix'], config['verify.source.url']]
  if (prefix === null) return {}
  const pace = { intervalMs: config['verify.interval.ms'], bytesPerSecond: config['verify.bytes.per.second'] }
  return {
    mirror: { prefix, verify: url === null ? null : { url, ...pace } },
    tableNameFormat: config['table.name.format'] ?? MIRROR_NAME_FORMAT,
    letterCase: 'exact',
    followsDrift: false,
    // Snapshots on demand are dropped, so any other is a new attempt at the first.
    snapshotScope: 'whole',
    createsTables: false,
    addsColumns: false,
    widensColumns: false,
    dropsColumns: false,
  }
}
