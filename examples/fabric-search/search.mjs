// Finds the customers with an address in a city. Usage: search.mjs SERVER_URL CITY
const [url = 'http://localhost:9200', city = 'lisbon'] = process.argv.slice(2)

const response = await fetch(`${url}/customer_address/_search`, {
  method: 'POST',
  headers: { 'content-type': 'application/json' },
  body: JSON.stringify({ query: { match: { CITY: city } }, sort: ['iid'] }),
})
if (!response.ok) throw new Error(await response.text())
for (const { _source: address } of (await response.json()).hits.hits) {
  console.log(`customer ${address.iid}: ${address.CITY} since ${address.SINCE.slice(0, 10)}`)
}
