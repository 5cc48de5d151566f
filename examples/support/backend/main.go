// Backend stands for a company's own systems in the support example. It has the subscriptions
// API that billing/backend.yaml describes, and prints the hand-offs that its webhook is sent.
package main

import (
	"encoding/json"
	"io"
	"log"
	"net/http"
	"sync"
)

const address = "127.0.0.1:8099"

type subscription struct {
	Plan   string `json:"plan"`
	Seats  int    `json:"seats"`
	Status string `json:"status"`
	Renews string `json:"renews,omitempty"`
}

func main() {
	var mu sync.Mutex
	subscriptions := map[string]*subscription{
		"1001": {Plan: "personal", Seats: 1, Status: "active", Renews: "2031-05-14"},
		"1002": {Plan: "team", Seats: 12, Status: "active", Renews: "2031-08-01"},
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/subscriptions/{number}", func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		s := subscriptions[r.PathValue("number")]
		if s == nil {
			http.Error(w, "there is no subscription of that number", http.StatusNotFound)
			return
		}
		if r.Method == http.MethodDelete {
			s.Status = "cancelled"
			s.Renews = ""
		}
		_ = json.NewEncoder(w).Encode(s) // the client has gone
	})
	mux.HandleFunc("POST /handoffs", func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // what has arrived is printed
		log.Printf("hand-off: %s", body)
	})
	log.Print("listening on ", address)
	log.Fatal(http.ListenAndServe(address, mux))
}
