module example.com/shop

go 1.26.8

require github.com/go-sql-driver/mysql v1.11.0
