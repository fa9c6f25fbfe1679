// The settings that keep a table's past: its history, and its deleted rows.
import {
  list,
  long,
  oneOf,
  type ConfigOf,
  type ConfigProblem,
  type defineConfig,
  type RawConfig,
} from '../../../sdk/index.ts'
import { broken } from '../dialects/shared.ts'
import type { Options } from '../options.ts'
import { EVERY_TABLE } from './names.ts'

export const historySettings = {
  'history.tables': list({
    default: [],
    doc:
      'The source tables that get a `<table>_history` beside their copy, with every version of every row. Name each as ' +
      '`public.accounts`, or all as `*`. It needs `transaction.topic`.',
    check: (names) =>
      names.some((name) => name !== EVERY_TABLE && name.includes(EVERY_TABLE))
        ? 'Expected whole names, or * by itself'
        : undefined,
  }),
  'history.retention.ms': long({
    default: -1,
    min: -1,
    doc: 'How long a version stays in its history table after it has ended. -1 is for ever.',
  }),
  'delete.mode': oneOf(['hard', 'soft'], {
    default: 'hard',
    doc:
      '`hard` removes a deleted row from the copy. `soft` keeps it, with the time in the column `_deleted_at`, until its ' +
      'key is inserted again.',
  }),
}

type HistoryConfig = ConfigOf<ReturnType<typeof defineConfig<typeof historySettings>>> & {
  readonly 'insert.mode': Options['insertMode']
  readonly 'delete.enabled': boolean
  readonly 'truncate.enabled': boolean
  readonly 'outbox.sql.': RawConfig
}

export function historyProblems(config: HistoryConfig, raw: RawConfig): ConfigProblem[] {
  const [keepsHistory, isSoft] = [config['history.tables'].length > 0, config['delete.mode'] === 'soft']
  const problemsOf = (key: string, name: string): ConfigProblem[] =>
    broken([
      [config['insert.mode'] !== 'upsert', key, `${name} needs insert.mode=upsert.`],
      [!config['delete.enabled'], key, `${name} needs delete.enabled=true.`],
      [Object.keys(config['outbox.sql.']).length > 0, key, `${name} cannot be used with outbox.sql.`],
    ])
  const unordered = 'history.tables needs transaction.topic, since only that gives the commits and their order.'
  return [
    ...(keepsHistory ? problemsOf('history.tables', 'history.tables') : []),
    ...(isSoft ? problemsOf('delete.mode', 'delete.mode=soft') : []),
    ...broken([
      [keepsHistory && !raw['transaction.topic']?.trim(), 'history.tables', unordered],
      [keepsHistory && !config['truncate.enabled'], 'history.tables', 'history.tables needs truncate.enabled=true.'],
    ]),
  ]
}

export function historyOptions(config: HistoryConfig): Pick<Options, 'history' | 'softDeletes'> {
  const [tables, retentionMs] = [config['history.tables'], config['history.retention.ms']]
  return {
    ...(tables.length > 0 && { history: { tables, retentionMs: retentionMs < 0 ? null : retentionMs } }),
    softDeletes: config['delete.mode'] === 'soft',
  }
}
