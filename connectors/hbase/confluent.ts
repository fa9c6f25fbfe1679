import { defineConfig, harmlessKeys, oneOf, refusedKeys } from '../../sdk/index.ts'
import type { ConfigDefinition, RawConfig, Setting } from '../../sdk/index.ts'
import { problemsOf, settings, type HBaseConfig } from './config.ts'

const DEFAULTS: RawConfig = {
  layout: 'columns',
  'table.name.format': '${topic}',
  'row.key': 'converted',
  'row.key.delimiter': '',
  'column.family': '${topic}',
  'column.qualifier': 'KAFKA_VALUE',
  'value.format': 'columns',
  'column.encoding': 'binary',
  'column.nesting': 'family',
  'column.version': 'clock',
  'counter.enabled': 'false',
  'auto.create.tables': 'false',
  'auto.create.column.families': 'false',
  'column.family.max.versions': '1',
  'column.family.min.versions': '0',
}

function withDefault([key, setting]: [string, Setting]): [string, Setting] {
  const text = DEFAULTS[key]
  return [key, text === undefined ? setting : { ...setting, defaultValue: setting.read(text) }]
}

/** The keys and defaults of Confluent's HBase sink. */
export const confluentConfig: ConfigDefinition<HBaseConfig> = defineConfig(
  {
    ...(Object.fromEntries(Object.entries(settings).map(withDefault)) as typeof settings),
    layout: oneOf(['columns'], { doc: 'This sink always writes a column for each field.', default: 'columns' }),
    'insert.mode': oneOf(['INSERT', 'UPSERT'], {
      doc: 'Only UPSERT is supported.',
      default: 'UPSERT',
      check: (mode) => (mode === 'INSERT' ? 'Use UPSERT. INSERT would refuse its own rows in a replay' : undefined),
    }),
    'error.mode': oneOf(['FAIL', 'WARN', 'IGNORE'], {
      doc: 'WARN and IGNORE need `errors.tolerance=all`, which decides what happens to a bad record.',
      default: 'FAIL',
    }),
    ...harmlessKeys(
      ['max.batch.size', 'retry.timeout.ms', 'hbase.cluster.distributed', 'kerberos.ticket.renew.period.ms'],
      'They tune how the same cells are sent.',
    ),
    ...refusedKeys(
      ['hbase.rpc.protection'],
      'Use the REST gateway with TLS, through hbase.rest.url.',
      'authentication',
    ),
    ...refusedKeys(['proxy.url', 'proxy.user', 'proxy.password'], 'Use hbase.address.rewrites or hbase.rest.url.'),
  },
  (config, raw) => {
    const problems = problemsOf(config, raw)
    if (config['error.mode'] !== 'FAIL' && raw['errors.tolerance']?.trim().toLowerCase() !== 'all') {
      problems.push({ key: 'error.mode', message: `error.mode=${config['error.mode']} needs errors.tolerance=all.` })
    }
    return problems
  },
)
