// From a column's type and tags to its mapping.
import type { ColumnDefinition } from '../../../sdk/index.ts'
import { TEXT } from '../encode/mapping.ts'
import type { FieldMapping, Properties } from '../target.ts'
import { INSTANCE_FIELD, STAMP_FIELD, STAMP_MAPPING } from './stamp.ts'

const GRAM_SIZES = Array.from({ length: 20 }, (_, index) => index + 1)
const DATE_FORMATS = [
  'strict_date_optional_time',
  'yyyy/MM/dd HH:mm:ss:SSS',
  'yyyy/MM/dd HH:mm:ss',
  'yyyy/MM/dd',
  'yyyy-MM-dd HH:mm:ss.SSS',
  'yyyy-MM-dd HH:mm:ss',
  'epoch_millis',
]

// SQLite lets any column hold any value, so one that does not fit is stored and not searched.
const DATE = { type: 'date', format: DATE_FORMATS.join('||'), ignore_malformed: true }
const NUMBERS = new Map([
  ['INTEGER', { type: 'long', ignore_malformed: true }],
  ['REAL', { type: 'double', ignore_malformed: true }],
])
const STORED_ONLY = { type: 'text', index: false }

const lowerCased = (tokenizer: string): object => ({ tokenizer, filter: ['lowercase'] })

/** Analysers cannot be added to an open index, so each has them all from the start. */
export const ANALYSIS = {
  tokenizer: {
    fabric_prefixes: { type: 'edge_ngram', min_gram: 1, max_gram: 50 },
    ...Object.fromEntries(GRAM_SIZES.map((n) => [`fabric_${n}gram`, { type: 'ngram', min_gram: n, max_gram: n }])),
  },
  analyzer: {
    fabric_whole: lowerCased('keyword'),
    fabric_prefixes: lowerCased('fabric_prefixes'),
    ...Object.fromEntries(GRAM_SIZES.map((n) => [`fabric_${n}gram`, lowerCased(`fabric_${n}gram`)])),
  },
}

/** A column that no schema has named yet is searchable as if it were tagged `keyword`, whatever its values. */
export const BASE_MAPPING = {
  date_detection: false,
  dynamic_templates: ['string', 'long', 'double', 'boolean'].map((type) => ({
    [`fabric_${type}`]: { match_mapping_type: type, mapping: TEXT },
  })),
  properties: { [INSTANCE_FIELD]: { type: 'keyword' }, [STAMP_FIELD]: STAMP_MAPPING },
}

/** What a tag asks for. */
interface Search {
  /** The field's own mapping, and its name as a subfield if the field has another already. */
  readonly own?: readonly [subfield: string, FieldMapping]
  readonly fields?: Properties
  readonly needsAnalysis?: true
}

const TAGS = new Map<string, Search>([
  ['data', {}],
  ['keyword', { fields: { keyword: { type: 'keyword', ignore_above: 8191 } } }],
  ['date', { fields: { date: DATE } }],
  ['case-insensitive-match', { own: ['match', { type: 'text', analyzer: 'fabric_whole' }], needsAnalysis: true }],
  [
    'predictive-search',
    {
      own: ['prefix', { type: 'text', analyzer: 'fabric_prefixes', search_analyzer: 'fabric_whole' }],
      needsAnalysis: true,
    },
  ],
  [
    'precision-match-20',
    {
      fields: Object.fromEntries(GRAM_SIZES.map((n) => [`${n}gram`, { type: 'text', analyzer: `fabric_${n}gram` }])),
      needsAnalysis: true,
    },
  ],
])

const searchFor = (tag: string): Search | undefined => TAGS.get(tag.trim().toLowerCase())

/** The tags that have no effect: those that we do not know, and those that need analysers which the index lacks. */
export function idleTags({ tags }: ColumnDefinition, hasAnalysis: boolean): string[] {
  return tags.filter((tag) => !searchFor(tag) || (searchFor(tag)?.needsAnalysis && !hasAnalysis))
}

/** The mapping to put, or `undefined` if there is nothing to add. A field cannot be changed, but it can gain subfields. */
export function mappingFor(
  column: ColumnDefinition,
  existing: FieldMapping | undefined,
  hasAnalysis: boolean,
): FieldMapping | undefined {
  const idle = idleTags(column, hasAnalysis)
  const searches = column.tags.filter((tag) => !idle.includes(tag)).map(searchFor)
  if (searches.length > 0 && searches.every((search) => search === TAGS.get('data'))) {
    return existing ? undefined : STORED_ONLY
  }
  const number = NUMBERS.get(column.type?.toUpperCase() ?? '')
  const owns = [
    ...searches.flatMap((search) => (search?.own ? [search.own] : [])),
    ...(number ? [['number', number] as const] : []),
  ]
  const main: FieldMapping = existing ?? owns[0]?.[1] ?? (searches.length === 0 ? TEXT : { type: 'text' })
  if (main.type === undefined || main.properties) return undefined

  const isMain = ({ type, analyzer }: FieldMapping): boolean => type === main.type && analyzer === main.analyzer
  const wanted: (readonly [string, FieldMapping])[] = [
    ...owns.filter(([, mapping]) => !isMain(mapping)),
    ...searches.flatMap((search) => Object.entries<FieldMapping>(search?.fields ?? {})),
  ]
  const added = wanted.filter(([name]) => !main.fields?.[name])
  if (added.length === 0) return existing ? undefined : main
  return { ...main, fields: { ...main.fields, ...Object.fromEntries(added) } }
}
