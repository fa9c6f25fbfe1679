import { deepStrictEqual } from 'node:assert'
import fc from 'fast-check'
import t from 'tap'
import { topicTreeConfig } from '../../connectors/topic-tree/config.ts'
import { joinMembers, splitMembers } from '../../connectors/topic-tree/json-members.ts'
import { escapeLevel, pathProblem, tablePath } from '../../connectors/topic-tree/paths.ts'

const holds = (t, property) => t.doesNotThrow(() => fc.assert(property, { seed: 11, numRuns: 500 }))
const awkward = fc.string({ unit: fc.constantFrom(...'%,/+#$N0a\0\n\u0085\uffff😀', '\ud800'), maxLength: 3 })

t.test('no name or key adds a level, acts as a wildcard or is taken for another', async (t) => {
  const seen = new Map()
  const property = fc.property(awkward, fc.option(awkward), (table, value) => {
    const key = escapeLevel(value)
    const path = `${tablePath('${database}/${table}', { database: table, schema: null, table })}/${key}`
    const isUnique = !seen.has(key) || seen.get(key) === value
    seen.set(key, value)
    return isUnique && pathProblem(path) === undefined && path.split('/').length === 3 && !key.includes(',')
  })
  holds(t, property)
  t.equal(escapeLevel('a,b/c é'), 'a%2Cb%2Fc é')
})

t.test("an object's members are split with their text untouched", async (t) => {
  const members = fc.array(fc.tuple(fc.string({ unit: 'binary' }), fc.json())).map((entries) => new Map(entries))
  holds(
    t,
    fc.property(members, (given) => deepStrictEqual(splitMembers(joinMembers(given)), given)),
  )
  t.same([...splitMembers(' { "a" : 1.50 , "b":[9007199254740993] } ').values()], ['1.50', '[9007199254740993]'])
  t.throws(() => splitMembers('[1]'))
})

t.test("the adapter's own keys are accepted, and a pattern that cannot be a topic is refused", async (t) => {
  const url = { 'mqtt.url': 'mqtt://localhost' }
  t.has(
    topicTreeConfig.parse({ ...url, topicMapping: 'row', diffusionTopicPattern: 'x/${schema}', includeSchema: 'true' }),
    {
      'topic.mapping': 'ROW',
      'topic.pattern': 'x/${schema}',
      'include.schema': true,
    },
  )
  for (const pattern of ['a/#', '$SYS/${table}', '${topic}', '']) {
    t.throws(() => topicTreeConfig.parse({ ...url, 'topic.pattern': pattern }), /topic\.pattern/)
  }
})
