products: [Tea, Coffee]
