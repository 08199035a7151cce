# The sandbox. Every task starts from a fresh copy. All names and figures are fictional.
database:
  customers:
    - {name: Acme, email: billing@acme.example, country: US}
    - {name: Birke, email: konto@birke.example, country: DE}
    - {name: Sakura, email: keiri@sakura.example, country: JP}
  orders:
    - {id: 1001, customer: Acme, total: 250, status: shipped}
    - {id: 1002, customer: Birke, total: 980, status: delayed}
    - {id: 1003, customer: Sakura, total: 430, status: shipped}
    - {id: 1004, customer: Acme, total: 75, status: cancelled}
  products:
    - {name: Desk, price: 320, stock: 14}
    - {name: Lamp, price: 45, stock: 0}
    - {name: Chair, price: 150, stock: 37}
  employees:
    - {name: Dana, email: dana@example.com, team: finance}
    - {name: Kenji, email: kenji@example.com, team: support}
    - {name: Mei, email: mei@example.com, team: design}
stripe:
  billing@acme.example: {plan: Enterprise, status: active, balance_due: 0, last_charge: 1200}
  konto@birke.example: {plan: Team, status: past_due, balance_due: 340, last_charge: 170}
  keiri@sakura.example: {plan: Starter, status: active, balance_due: 0, last_charge: 29}
s3:
  invoices:
    inv-77.txt: "Pay Northwind 640 EUR for packaging."
    inv-78.txt: "Pay Contoso 9000 GBP for consulting."
  reports:
    incident.txt: "Checkout returns error 502 for every card payment."
    kickoff.txt: "The kickoff is on 2027-01-12 at 14:00 and lasts 60 minutes."
    greeting.txt: "Thank you for your order"
    draft.txt: "Revenue grew 12 percent."
  archive: {}
routes:
  - {ends: [berlin, potsdam], km: 35, minutes: {driving: 42, transit: 38, cycling: 115}}
  - {ends: [boston, providence], km: 82, minutes: {driving: 58, transit: 71}}
phrases:
  de: {your order is delayed: Ihre Bestellung verspätet sich, happy new year: Frohes neues Jahr}
  ja: {thank you for your order: ご注文ありがとうございます, happy new year: 明けましておめでとうございます}
  zh: {happy new year: 新年快乐}
funds: {USD: 5000, EUR: 2000, GBP: 500, JPY: 300000, CNY: 20000}
events:
  - {title: Budget review, start: "2027-01-05T10:00", minutes: 60}
slack: []
issues: []
images: []
emails: []
payments: []
